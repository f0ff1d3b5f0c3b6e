// Checkpoints and results are stored where rank 0 sees them. Ranks that see the same disk use it
// directly, and the others' files travel through the group, a piece at a time.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "cluster/comm/group.h"
#include "formats/files/leftovers.h"

namespace squall {

/// A new folder to which every rank adds files.
class StagedFolder {
 public:
  /// Who removes rank 0's folder if the job fails or is killed.
  enum class Remover : bool { kThis, kCaller };

  /// Collective. It is staged beside rank 0's target.
  StagedFolder(Group& group, const std::filesystem::path& first_target,
               Remover remover = Remover::kThis);
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;
  ~StagedFolder();

  /// Where this rank writes.
  const std::filesystem::path& path() const { return path_; }

  /// Collective. Afterwards rank 0's path also holds the files that each other rank has `written`.
  void collect(std::span<const std::filesystem::path> written);

 private:
  Group& group_;
  std::filesystem::path path_;
  std::filesystem::path marker_;
  bool shared_;
  std::optional<Leftover> leftover_;
};

/// One of rank 0's folders, as this rank can read it.
class ReadableFolder {
 public:
  /// Collective. Only rank 0's `folder` counts. A rank that does not see the same files, going by
  /// their sizes and the content of `tell_tale`, gets a copy in `scratch`.
  ReadableFolder(Group& group, const std::filesystem::path& folder, const std::string& tell_tale,
                 const std::filesystem::path& scratch);
  ReadableFolder(const ReadableFolder&) = delete;
  ReadableFolder& operator=(const ReadableFolder&) = delete;
  ~ReadableFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  struct Copy;
  std::filesystem::path path_;
  std::unique_ptr<Copy> copy_;
};

}  // namespace squall
