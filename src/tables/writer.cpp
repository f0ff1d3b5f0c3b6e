#include "tables/writer.h"

#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/io/file.h>
#include <arrow/table.h>
#include <fmt/ranges.h>
#include <parquet/arrow/writer.h>

#include "base/text.h"
#include "tables/arrow_status.h"

namespace squall {
namespace {

int64_t count_rows(std::span<const int64_t> values) { return std::ssize(values); }
int64_t count_rows(const Texts* texts) { return texts->size(); }
int64_t count_rows(const Vectors& vectors) { return std::ssize(vectors.values) / vectors.width; }

using ArrowArray = arrow::Result<std::shared_ptr<arrow::Array>>;

ArrowArray to_arrow(std::span<const int64_t> values) {
  return std::make_shared<arrow::Int64Array>(values.size(),
                                             arrow::Buffer::Wrap(values.data(), values.size()));
}

ArrowArray to_arrow(const Texts* texts) {
  arrow::StringBuilder builder;
  for (int64_t row = 0; row < texts->size(); ++row) {
    ARROW_RETURN_NOT_OK(builder.Append((*texts)[row]));
  }
  return builder.Finish();
}

ArrowArray to_arrow(const Vectors& vectors) {
  const auto& [values, width] = vectors;
  ensure(values.size() <= INT32_MAX, "a batch of vectors has 32-bit offsets");
  std::vector<int32_t> offsets(count_rows(vectors) + 1);
  for (size_t row = 0; row < offsets.size(); ++row)
    offsets[row] = static_cast<int32_t>(row * width);
  return std::make_shared<arrow::ListArray>(
      arrow::list(arrow::float32()), count_rows(vectors),
      arrow::Buffer::FromVector(std::move(offsets)),
      std::make_shared<arrow::FloatArray>(values.size(),
                                          arrow::Buffer::Wrap(values.data(), values.size())));
}

std::string to_csv(std::span<const int64_t> values, int64_t row) {
  return std::to_string(values[row]);
}

std::string to_csv(const Texts* texts, int64_t row) {
  const std::string_view text = (*texts)[row];
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

std::string to_csv(const Vectors& vectors, int64_t row) {
  return fmt::to_string(fmt::join(vectors.values.subspan(row * vectors.width, vectors.width), ";"));
}

}  // namespace

OutputColumn id_column(std::string name, const RawIds& ids) {
  using Values = OutputColumn::Values;
  return {std::move(name), ids.is_text ? Values(&ids.texts) : Values(ids.integers)};
}

struct TableWriter::State {
  std::string path;
  TableFormat format;
  std::shared_ptr<arrow::io::FileOutputStream> file;
  std::unique_ptr<parquet::arrow::FileWriter> parquet;

  void write_parquet(const std::vector<OutputColumn>& batch) {
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    for (const auto& [name, values] : batch) {
      arrays.push_back(check_write(std::visit([](auto v) { return to_arrow(v); }, values), path));
      fields.push_back(arrow::field(name, arrays.back()->type()));
    }
    const auto table = arrow::Table::Make(arrow::schema(fields), arrays);
    if (!parquet) {
      const auto properties = parquet::WriterProperties::Builder().disable_dictionary()->build();
      parquet = check_write(parquet::arrow::FileWriter::Open(
                                *table->schema(), arrow::default_memory_pool(), file, properties),
                            path);
    }
    check_write(parquet->WriteTable(*table), path);
  }

  void write_csv(const std::vector<OutputColumn>& batch) const {
    std::string text =
        check_write(file->Tell(), path) == 0 ? join(names_of(batch), ",") + "\n" : "";
    const int64_t rows = std::visit([](auto v) { return count_rows(v); }, batch.front().values);
    for (int64_t row = 0; row < rows; ++row) {
      for (const OutputColumn& column : batch) {
        text += std::visit([&](auto v) { return to_csv(v, row); }, column.values);
        text += &column == &batch.back() ? '\n' : ',';
      }
    }
    check_write(file->Write(text), path);
  }
};

TableWriter::TableWriter(const std::filesystem::path& path, TableFormat format)
    : state_(std::make_unique<State>(
          path, format, check_write(arrow::io::FileOutputStream::Open(path), path.string()))) {}

TableWriter::~TableWriter() = default;

void TableWriter::write(const std::vector<OutputColumn>& batch) {
  if (state_->format == TableFormat::kCsv) {
    state_->write_csv(batch);
  } else {
    state_->write_parquet(batch);
  }
}

void TableWriter::finish() {
  if (state_->parquet) check_write(state_->parquet->Close(), state_->path);
  check_write(state_->file->Close(), state_->path);
}

}  // namespace squall
