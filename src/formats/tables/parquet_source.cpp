#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <numeric>

#include "formats/tables/arrow_status.h"
#include "formats/tables/source.h"

namespace squall {
namespace {

/// Returns a number of rows for a batch that keeps it small even in the row group whose rows are
/// widest.
int64_t batch_rows(const parquet::FileMetaData& file, const std::vector<int>& leaves) {
  int64_t rows = kBatchValues / 4;
  for (int index = 0; index < file.num_row_groups(); ++index) {
    const auto group = file.RowGroup(index);
    double batches = 0;
    for (const int leaf : leaves) {
      const auto chunk = group->ColumnChunk(leaf);
      batches += std::max(double(chunk->num_values()) / kBatchValues,
                          double(chunk->total_uncompressed_size()) / (4 * kBatchBytes));
    }
    if (batches > 1)
      rows = std::min(rows, static_cast<int64_t>(double(group->num_rows()) / batches));
  }
  return std::max<int64_t>(rows, 1);
}

/// Adds the indices of a field's leaves. Parquet selects columns by leaf, and a nested column may
/// have several.
void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf() && std::ranges::count(leaves, field.column_index) == 0) {
    leaves.push_back(field.column_index);
  }
  for (const auto& child : field.children) add_leaves(child, leaves);
}

std::shared_ptr<parquet::arrow::FileReader> open_file(const std::string& path) {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties;
  arrow_properties.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  const arrow::Status opened =
      builder.Open(check_read(arrow::io::ReadableFile::Open(path), path), properties);
  if (!opened.ok()) {
    reject("{} is not a whole Parquet file. If it is CSV, JSON or HDF5, set its format's name.",
           path);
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
  return {[reader, leaves, names, path](const EmitBatch& emit) {
    const auto metadata = reader->parquet_reader()->metadata();
    reader->set_batch_size(batch_rows(*metadata, leaves));
    std::vector<int> groups(reader->num_row_groups());
    std::iota(groups.begin(), groups.end(), 0);
    const auto batches = check_read(reader->GetRecordBatchReader(groups, leaves), path);
    int64_t rows = 0;
    while (const auto batch = check_read(batches->Next(), path)) {
      arrow::ArrayVector arrays;
      for (const std::string& name : names) arrays.push_back(batch->GetColumnByName(name));
      rows += batch->num_rows();
      emit(arrays, double(rows) / double(std::max(rows, metadata->num_rows())));
    }
  }};
}

}  // namespace squall
