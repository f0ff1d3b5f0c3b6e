#pragma once

#include <deque>
#include <optional>
#include <string>

#include "cluster/comm/group.h"
#include "config/job_config.h"
#include "engine/kernels/rows.h"
#include "engine/output/result_folder.h"
#include "engine/output/shared_files.h"
#include "formats/tables/writer.h"
#include "formats/tensors/torch_writer.h"

namespace squall {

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
  /// For edges, which their ends do not tell apart: the row of each in its table.
  std::vector<int64_t> table_rows;
  /// For pairs and lists, in place of vectors and classes. Only lists have ranks.
  std::vector<float> scores;
  std::vector<int64_t> ranks;
};

TableFormat table_format(const JobConfig& config);
std::string table_extension(const JobConfig& config);
bool writes_tensors(const JobConfig& config);

/// Stages a rank's rows for one type, for the folder to publish.
class ResultFiles {
 public:
  /// Collective.
  ResultFiles(ResultKind kind, ResultFolder& folder, std::filesystem::path place,
              const JobConfig& config, Group& group);

  void add(const ResultRows& rows);

  /// Collective.
  void finish();

 private:
  void add_tensors(const ResultRows& rows);
  void add_row(const ResultRows& rows, int64_t row);
  void flush();

  ResultNames names_;
  ResultFolder& folder_;
  std::filesystem::path place_;
  const JobConfig& config_;
  Group& group_;
  StagedFolder staged_;
  std::vector<std::filesystem::path> files_;
  std::deque<TorchWriter> tensors_;
  std::optional<TableWriter> writer_;
  int64_t chunks_ = 0, rows_in_chunk_ = 0;
  /// What each column holds, which a CSV file does not say.
  Json column_types_ = Json::object();

  std::vector<RawIds> ids_;
  Buffer<float> vectors_, scores_;
  Buffer<int64_t> numbers_, table_rows_, ranks_;
  Texts texts_;
};

}  // namespace squall
