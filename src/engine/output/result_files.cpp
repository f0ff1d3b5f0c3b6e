#include "engine/output/result_files.h"

#include "formats/files/files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr size_t kValuesInBatch = 1 << 20;

const char* type_of(const OutputColumn& column) {
  if (std::holds_alternative<Vectors>(column.values)) return "vector";
  if (std::holds_alternative<TypedValues>(column.values)) return "float";
  return std::holds_alternative<const Texts*>(column.values) ? "text" : "integer";
}

}  // namespace

TableFormat table_format(const JobConfig& config) {
  return config.output_format == OutputFormat::kCsv ? TableFormat::kCsv : TableFormat::kParquet;
}

std::string table_extension(const JobConfig& config) {
  return config.output_format == OutputFormat::kCsv ? "csv" : "parquet";
}

bool writes_tensors(const JobConfig& config) {
  return config.preserve_input || !config.do_nid_remap;
}

ResultFiles::ResultFiles(ResultKind kind, ResultFolder& folder, fs::path place,
                         const JobConfig& config, Group& group)
    : names_(result_names(kind)),
      folder_(folder),
      place_(std::move(place)),
      config_(config),
      group_(group),
      staged_(group, group.rank() == 0 ? folder.stage(place_, names_.sort) : fs::path(),
              StagedFolder::Remover::kCaller),
      ids_(names_.id_columns.size()) {}

void ResultFiles::add(const ResultRows& rows) {
  if (writes_tensors(config_)) add_tensors(rows);
  for (int64_t row = 0; config_.do_nid_remap && row < rows.ids.front().size(); ++row)
    add_row(rows, row);
}

void ResultFiles::add_tensors(const ResultRows& rows) {
  const int64_t width = rows.vectors.width;
  while (tensors_.size() < names_.tensors.size()) {
    files_.push_back(staged_.path() /
                     fmt::format("{}-{:05}.pt", names_.tensors[tensors_.size()], group_.rank()));
    tensors_.emplace_back(files_.back(), tensors_.empty() ? width : 0);
  }
  width > 0 ? tensors_[0].append(std::as_bytes(rows.vectors.gather().values()))
            : tensors_[0].append(std::as_bytes(std::span(rows.classes)));
  for (size_t i = 0; i < rows.originals.size(); ++i)
    tensors_[i + 1].append(std::as_bytes(std::span(rows.originals[i])));
}

void ResultFiles::add_row(const ResultRows& rows, int64_t row) {
  for (size_t i = 0; i < ids_.size(); ++i) {
    const RawIds& ids = rows.ids[i];
    ids_[i].is_text = ids.is_text;
    ids.is_text ? ids_[i].texts.push_back(ids.texts[row])
                : ids_[i].integers.push_back(ids.integers[row]);
  }
  if (!rows.table_rows.empty()) table_rows_.push_back(rows.table_rows[row]);
  if (rows.vectors.width > 0)
    vectors_.insert(vectors_.end(), rows.vectors.rows[row],
                    rows.vectors.rows[row] + rows.vectors.width);
  if (!rows.ranks.empty()) ranks_.push_back(rows.ranks[row]);
  if (!rows.scores.empty()) {
    scores_.push_back(rows.scores[row]);
  } else if (!rows.class_names.empty()) {
    // num_classes may allow for more classes than the labels have.
    texts_.push_back(rows.classes[row] < std::ssize(rows.class_names)
                         ? rows.class_names[rows.classes[row]]
                         : "");
  } else if (rows.vectors.width == 0) {
    numbers_.push_back(rows.classes[row]);
  }
  if (++rows_in_chunk_ == config_.output_chunk_size ||
      vectors_.size() + ids_[0].size() >= kValuesInBatch)
    flush();
}

void ResultFiles::flush() {
  const int64_t rows = ids_[0].size();
  if (rows == 0) return;
  if (!writer_) {
    files_.push_back(staged_.path() / fmt::format("{}-{:05}_{:05}.{}", names_.table, group_.rank(),
                                                  chunks_++, table_extension(config_)));
    writer_.emplace(files_.back(), table_format(config_), TableWriter::Formulas::kEscaped);
  }
  std::vector<OutputColumn> columns = {{names_.column, &texts_}};
  for (size_t i = 0; i < ids_.size(); ++i)
    columns.push_back(id_column(names_.id_columns[i], ids_[i]));
  if (!numbers_.empty()) columns[0].values = numbers_;
  if (!vectors_.empty()) {
    columns[0].values = Vectors{vectors_, std::ssize(vectors_) / rows};
    if (texts_.size() > 0) columns.push_back({"class", &texts_});
  }
  if (!table_rows_.empty()) columns.push_back({"row", table_rows_});
  if (!scores_.empty()) {
    columns.erase(columns.begin());
    columns.push_back({names_.column, TypedValues{{DType::kFloat32, rows, 1,
                                                   std::as_bytes(std::span(scores_)).data()}}});
  }
  if (!ranks_.empty()) columns.push_back({"rank", ranks_});
  writer_->write(columns);
  for (const OutputColumn& column : columns) column_types_[column.name] = type_of(column);
  texts_ = {};
  ids_.assign(ids_.size(), {});
  vectors_.clear();
  numbers_.clear();
  table_rows_.clear();
  scores_.clear();
  ranks_.clear();
  if (rows_in_chunk_ < config_.output_chunk_size) return;
  writer_->finish();
  writer_.reset();
  rows_in_chunk_ = 0;
}

void ResultFiles::finish() {
  flush();
  if (writer_) writer_->finish();
  for (TorchWriter& tensor : tensors_) tensor.finish();
  staged_.collect(files_);
  // Only a rank that had rows knows their columns.
  const std::string own = column_types_.empty() ? "" : column_types_.dump() + '\0';
  const auto all = group_.gather("result columns", std::vector(own.begin(), own.end()));
  if (!all.empty()) folder_.note(place_, names_.sort, {{"columns", Json::parse(all.data())}});
}

}  // namespace squall
