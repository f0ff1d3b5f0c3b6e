#pragma once

#include <optional>
#include <string>

#include "comm/group.h"
#include "config/job_config.h"
#include "kernels/rows.h"
#include "tables/writer.h"
#include "train/shared_files.h"

namespace squall {

/// One kind of result for one node type.
struct ResultKind {
  std::filesystem::path folder;
  /// The files are `prefix`-RANK_CHUNK.
  std::string prefix;
  std::string column;
};

TableFormat table_format(const JobConfig& config);
std::string table_extension(const JobConfig& config);

/// Writes a rank's rows in chunks. `publish` replaces the folder's earlier files of this kind all
/// at once, and keeps whatever else it holds.
class ResultFiles {
 public:
  /// Collective.
  ResultFiles(ResultKind kind, const JobConfig& config, Group& group);

  /// A writer takes only one of these forms.
  void add(const RawIds& ids, const RowView& vectors);
  void add(const RawIds& ids, std::span<const int64_t> numbers);
  /// With `vectors`, the names go in a further column, "class".
  void add(const RawIds& ids, const Texts& names, const std::optional<RowView>& vectors);

  /// Collective.
  void publish();

 private:
  void add_id(const RawIds& ids, int64_t row);
  void flush();

  ResultKind kind_;
  const JobConfig& config_;
  Group& group_;
  StagedFolder staged_;
  std::optional<TableWriter> writer_;
  std::vector<std::filesystem::path> files_;
  int64_t rows_in_chunk_ = 0;

  RawIds ids_;
  Buffer<float> vectors_;
  Buffer<int64_t> numbers_;
  Texts names_;
};

}  // namespace squall
