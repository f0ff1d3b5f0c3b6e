#pragma once

#include <deque>
#include <optional>
#include <string>

#include "cluster/comm/group.h"
#include "config/job_config.h"
#include "engine/kernels/rows.h"
#include "engine/output/shared_files.h"
#include "formats/tables/writer.h"
#include "formats/tensors/torch_writer.h"

namespace squall {

enum class ResultKind : uint8_t { kEmbeddings, kNodePredictions, kEdgePredictions };

/// A batch of results. Every batch of one writer has the same parts.
struct ResultRows {
  /// One list for nodes, and two for edges.
  std::vector<RawIds> ids;
  std::vector<Buffer<OriginalId>> originals;
  /// Without a width, the result is the class.
  RowView vectors;
  std::vector<int64_t> classes;
  /// What the classes are called, if the labels were text.
  std::span<const std::string> class_names;
};

TableFormat table_format(const JobConfig& config);
std::string table_extension(const JobConfig& config);
bool writes_tensors(const JobConfig& config);

/// Writes a rank's rows for one type. `publish` replaces the folder's earlier files of this kind
/// all at once, and keeps whatever else it holds.
class ResultFiles {
 public:
  /// Collective.
  ResultFiles(ResultKind kind, const std::filesystem::path& folder, const JobConfig& config,
              Group& group);

  void add(const ResultRows& rows);

  /// Collective.
  void publish();

 private:
  struct Names {
    /// The tables are `table`-RANK_CHUNK.
    std::string table, column;
    Words id_columns;
    /// The .pt files of the values and then of the ids are NAME-RANK.
    Words tensors;
  };
  static Names names_of(ResultKind kind);

  void add_tensors(const ResultRows& rows);
  void add_row(const ResultRows& rows, int64_t row);
  void flush();

  Names names_;
  std::filesystem::path folder_;
  const JobConfig& config_;
  Group& group_;
  StagedFolder staged_;
  std::vector<std::filesystem::path> files_;
  std::deque<TorchWriter> tensors_;
  std::optional<TableWriter> writer_;
  int64_t chunks_ = 0, rows_in_chunk_ = 0;

  std::vector<RawIds> ids_;
  Buffer<float> vectors_;
  Buffer<int64_t> numbers_;
  Texts texts_;
};

}  // namespace squall
