// Work on a graph that does not fit in memory keeps three kinds of data. Streams of rows go to
// spools on disk. Sorters and other buffers have a fixed share of the memory. Arrays with an entry
// for each node take memory while half of it lasts, and are mapped scratch files after that.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/progress.h"
#include "formats/files/files.h"
#include "formats/files/mapping.h"

namespace squall {

/// A scratch file that threads append pieces to.
class PieceFile {
 public:
  explicit PieceFile(const std::filesystem::path& folder) : file_(folder) {}

  /// Returns where the piece starts.
  int64_t append(std::span<const std::byte> piece);
  void read_at(int64_t offset, std::span<std::byte> bytes) const { file_.read_at(offset, bytes); }

 private:
  ScratchFile file_;
  std::atomic<int64_t> end_ = 0;
};

/// The scratch folder, memory budget and progress report of work on a whole graph. It must outlive
/// everything that is made from it. Threads may share it.
class Workspace {
 public:
  Workspace(std::filesystem::path folder, int64_t memory_bytes);

  const std::filesystem::path& folder() const { return folder_; }

  /// The file that small spools share, so that they do not each need a descriptor.
  const std::shared_ptr<PieceFile>& shared_file() const { return shared_file_; }

  /// The memory that one sorter, or one set of output buffers, may hold. At most four of those are
  /// in use at once.
  int64_t buffer_bytes() const { return memory_bytes_ / 8; }

  /// The memory that the arrays have left free. A step that runs no sorter may use all of it.
  int64_t free_bytes() const { return memory_bytes_ - array_bytes_; }

  /// Returns zeroed memory for an array. It is a mapped scratch file if the arrays would otherwise
  /// hold over half of the budget.
  std::shared_ptr<const Mapping> allocate(int64_t bytes);

  /// Starts to report on a step of `total` units of work, in place of the step before.
  void begin_step(std::string label, double total);
  void end_step();

  /// Counts work as done. Throws Interrupted if a signal has been noted.
  void advance(double units);

 private:
  std::filesystem::path folder_;
  int64_t memory_bytes_;
  std::shared_ptr<PieceFile> shared_file_;
  std::atomic<int64_t> array_bytes_ = 0;

  std::mutex mutex_;
  std::optional<Progress> progress_;
  std::string label_;
  Stopwatch since_step_;
  double total_ = 1, done_ = 0;
};

}  // namespace squall
