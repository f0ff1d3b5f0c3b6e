#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include <algorithm>

#include "tables/arrow_status.h"
#include "tables/source.h"

namespace squall {
namespace {

constexpr int64_t kBatchRows = 8192;

/// Parquet numbers the leaves of nested columns.
void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf() && std::ranges::count(leaves, field.column_index) == 0) {
    leaves.push_back(field.column_index);
  }
  for (const auto& child : field.children) add_leaves(child, leaves);
}

std::shared_ptr<parquet::arrow::FileReader> open_file(const std::string& path) {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  parquet::ArrowReaderProperties arrow_properties;
  arrow_properties.set_batch_size(kBatchRows);
  arrow_properties.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  const arrow::Status opened =
      builder.Open(check_read(arrow::io::ReadableFile::Open(path), path), properties);
  if (!opened.ok()) {
    reject("{} is not a whole Parquet file. If it is CSV, set its format's name to 'csv'.", path);
  }
  return check_read(builder.properties(arrow_properties)->Build(), path);
}

}  // namespace

TableSource open_parquet(const TableFile& file, std::span<const std::string> columns) {
  const std::string path = file.path.string();
  const auto reader = open_file(path);
  const auto& fields = reader->manifest().schema_fields;
  std::vector<std::string> header, names;
  header.reserve(fields.size());
  for (const auto& field : fields) header.push_back(field.field->name());
  std::vector<int> leaves;
  for (const int place : require_columns(file, header, columns)) {
    add_leaves(fields[place], leaves);
    names.push_back(header[place]);
  }
  std::vector<int> groups(reader->num_row_groups());
  for (int group = 0; group < std::ssize(groups); ++group) groups[group] = group;
  const std::shared_ptr<arrow::RecordBatchReader> batches =
      check_read(reader->GetRecordBatchReader(groups, leaves), path);
  return {[reader, batches, names, path] {
    arrow::ArrayVector arrays;
    if (const auto batch = check_read(batches->Next(), path)) {
      for (const std::string& name : names) arrays.push_back(batch->GetColumnByName(name));
    }
    return arrays;
  }};
}

}  // namespace squall
