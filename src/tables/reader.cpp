#include "tables/reader.h"

#include "tables/source.h"

namespace squall {
namespace {

TableSource open_table(const TableFile& file, std::span<const std::string> columns) {
  return file.format == TableFormat::kCsv ? open_csv(file, columns) : open_parquet(file, columns);
}

}  // namespace

void check_table(const TableFile& file, std::span<const std::string> columns) {
  open_table(file, columns);
}

void read_table(std::span<const TableFile> files, std::span<const std::string> columns,
                const std::function<void(std::span<const Cells>)>& visit) {
  for (const TableFile& file : files) {
    const TableSource source = open_table(file, columns);
    int64_t first_row = 0;
    for (auto arrays = source.next(); !arrays.empty(); arrays = source.next()) {
      std::vector<Cells> batch;
      batch.reserve(arrays.size());
      for (size_t i = 0; i < arrays.size(); ++i) {
        batch.emplace_back(arrays[i],
                           CellOrigin{file.path.string(), columns[i], first_row,
                                      file.format == TableFormat::kCsv, source.decimal_comma});
      }
      if (batch.front().size() > 0) visit(batch);
      first_row += batch.front().size();
    }
  }
}

}  // namespace squall
