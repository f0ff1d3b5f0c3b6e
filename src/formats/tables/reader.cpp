#include "formats/tables/reader.h"

#include "base/error.h"
#include "base/prefetcher.h"
#include "formats/tables/source.h"

namespace squall {
namespace {

using Visit = std::function<void(TableBatch)>;

/// Unwinds a source whose batches are no longer wanted.
struct Enough : std::exception {};

/// Whatever a library throws over a file is that file's fault.
void blaming(const TableFile& file, const std::function<void()>& read) {
  try {
    read();
  } catch (const InputError&) {
    throw;
  } catch (const Enough&) {
    throw;
  } catch (const std::exception& error) {
    reject("cannot read {}: {}", file.path.string(), error.what());
  }
}

TableSource open_table(const TableFile& file, std::span<const std::string> columns) {
  switch (file.format) {
    case TableFormat::kParquet:
      return open_parquet(file, columns);
    case TableFormat::kCsv:
      return open_csv(file, columns);
    case TableFormat::kJson:
      return open_json(file, columns);
    case TableFormat::kHdf5:
      return open_hdf5(file, columns);
    case TableFormat::kLines:
      break;
  }
  return open_lines(file);
}

void read_file(const TableFile& file, std::span<const std::string> columns, const Visit& visit) {
  const TableSource source = open_table(file, columns);
  const auto size = static_cast<double>(std::filesystem::file_size(file.path));
  CellOrigin origin{
      .file = file.path.string(),
      .untyped = file.format == TableFormat::kCsv || file.format == TableFormat::kLines,
      .decimal_comma = source.decimal_comma,
      .pads_lists = file.format == TableFormat::kJson};
  double done = 0;
  source.read([&](const arrow::ArrayVector& arrays, double share) {
    TableBatch batch{{}, (share - done) * size};
    for (size_t i = 0; i < arrays.size(); ++i) {
      origin.column = columns[i];
      batch.cells.emplace_back(arrays[i], origin);
    }
    if (batch.cells.front().size() == 0) return;
    origin.first_row += batch.cells.front().size();
    done = share;
    visit(std::move(batch));
  });
}

void read_files(std::span<const TableFile> files, std::span<const std::string> columns,
                const Visit& visit) {
  for (const TableFile& file : files) blaming(file, [&] { read_file(file, columns, visit); });
}

}  // namespace

void check_table(const TableFile& file, std::span<const std::string> columns) {
  blaming(file, [&] { open_table(file, columns); });
}

TableBatch first_batch(std::span<const TableFile> files, std::span<const std::string> columns) {
  TableBatch first;
  try {
    read_files(files, columns, [&](TableBatch batch) {
      first = std::move(batch);
      throw Enough();
    });
  } catch (const Enough&) {
    return first;
  }
  return {};
}

void read_table(std::span<const TableFile> files, std::span<const std::string> columns,
                const std::function<void(const TableBatch&)>& visit) {
  Prefetcher<TableBatch> batches(1, [&](const auto& outlet) {
    read_files(files, columns, [&](TableBatch batch) {
      if (!outlet.offer(std::move(batch))) throw Enough();
    });
  });
  while (const std::optional<TableBatch> batch = batches.next()) visit(*batch);
}

}  // namespace squall
