#include "train/result_files.h"

#include "base/files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr size_t kValuesInBatch = 1 << 22;

void carry_over(const fs::path& from, const fs::path& to) {
  constexpr auto kAll = fs::copy_options::recursive | fs::copy_options::copy_symlinks;
  std::error_code error;
  if (!fs::is_symlink(from)) fs::create_hard_link(from, to, error);
  if (fs::is_symlink(from) || error) fs::copy(from, to, kAll);
}

}  // namespace

TableFormat table_format(const JobConfig& config) {
  return config.output_format == OutputFormat::kCsv ? TableFormat::kCsv : TableFormat::kParquet;
}

std::string table_extension(const JobConfig& config) {
  return config.output_format == OutputFormat::kCsv ? "csv" : "parquet";
}

ResultFiles::ResultFiles(ResultKind kind, const JobConfig& config, Group& group)
    : kind_{fs::weakly_canonical(kind.folder), std::move(kind.prefix), std::move(kind.column)},
      config_(config),
      group_(group),
      staged_(group, fs::path(kind_.folder).concat("." + kind_.prefix)) {}

void ResultFiles::add(const RawIds& ids, const RowView& vectors) {
  for (int64_t row = 0; row < ids.size(); ++row) {
    vectors_.insert(vectors_.end(), vectors.rows[row], vectors.rows[row] + vectors.width);
    add_id(ids, row);
  }
}

void ResultFiles::add(const RawIds& ids, std::span<const int64_t> numbers) {
  for (int64_t row = 0; row < ids.size(); ++row) {
    numbers_.push_back(numbers[row]);
    add_id(ids, row);
  }
}

void ResultFiles::add(const RawIds& ids, const Texts& names,
                      const std::optional<RowView>& vectors) {
  for (int64_t row = 0; row < ids.size(); ++row) {
    if (vectors) {
      vectors_.insert(vectors_.end(), vectors->rows[row], vectors->rows[row] + vectors->width);
    }
    names_.push_back(names[row]);
    add_id(ids, row);
  }
}

void ResultFiles::add_id(const RawIds& ids, int64_t row) {
  ids_.is_text = ids.is_text;
  ids.is_text ? ids_.texts.push_back(ids.texts[row]) : ids_.integers.push_back(ids.integers[row]);
  ++rows_in_chunk_;
  if (rows_in_chunk_ == config_.output_chunk_size ||
      vectors_.size() + ids_.size() >= kValuesInBatch) {
    flush();
  }
}

void ResultFiles::flush() {
  if (ids_.size() == 0) return;
  if (!writer_) {
    files_.push_back(staged_.path() / fmt::format("{}-{:05}_{:05}.{}", kind_.prefix, group_.rank(),
                                                  files_.size(), table_extension(config_)));
    writer_.emplace(files_.back(), table_format(config_));
  }
  std::vector<OutputColumn> columns = {{kind_.column, &names_}, id_column("nid", ids_)};
  if (!numbers_.empty()) columns[0].values = numbers_;
  if (!vectors_.empty()) {
    columns[0].values = Vectors{vectors_, std::ssize(vectors_) / ids_.size()};
    if (names_.size() > 0) columns.push_back({"class", &names_});
  }
  writer_->write(columns);
  names_ = {};
  ids_ = {};
  vectors_.clear();
  numbers_.clear();
  if (rows_in_chunk_ < config_.output_chunk_size) return;
  writer_->finish();
  writer_.reset();
  rows_in_chunk_ = 0;
}

void ResultFiles::publish() {
  flush();
  if (writer_) writer_->finish();
  staged_.collect(files_);
  if (group_.rank() != 0) return;
  if (fs::exists(kind_.folder)) {
    for (const auto& entry : fs::directory_iterator(kind_.folder)) {
      const std::string name = entry.path().filename();
      const bool is_ours = name.starts_with(kind_.prefix + "-") &&
                           (name.ends_with(".parquet") || name.ends_with(".csv"));
      if (!is_ours) carry_over(entry.path(), staged_.path() / name);
    }
  }
  publish_folder(staged_.path(), kind_.folder);
}

}  // namespace squall
