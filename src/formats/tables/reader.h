#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "formats/files/json.h"
#include "formats/tables/cells.h"
#include "formats/tables/table_file.h"

namespace squall {

struct TableBatch {
  /// The cells of each column, in the order in which the columns were asked for.
  std::vector<Cells> cells;
  /// About how many bytes of the file on disk the batch came from.
  double file_bytes = 0;
};

/// Rejects a file that cannot be opened or lacks one of the columns. Reads no rows.
void check_table(const TableFile& file, std::span<const std::string> columns);

/// The names of a file's columns. Of JSON, those of its first records.
std::vector<std::string> table_header(const TableFile& file);

/// Calls `visit` with each batch of rows, file by file. A thread reads a little ahead.
void read_table(std::span<const TableFile> files, std::span<const std::string> columns,
                const std::function<void(const TableBatch&)>& visit);

/// Reads only the first batch. It has no cells if the files have no rows.
TableBatch first_batch(std::span<const TableFile> files, std::span<const std::string> columns);

/// The files of a table that has no ids and should have `rows` rows. A blank row of CSV may be a
/// missing value or mean nothing, so those are kept that make the count right, if any do.
std::vector<TableFile> lined_up(std::span<const TableFile> files,
                                std::span<const std::string> columns, int64_t rows);

/// The cells that a JSON file would give for a column with these values. A null pointer is an empty
/// cell. `source` stands for the file's name in errors.
Cells json_cells(std::span<const Json* const> values, const std::string& source,
                 const std::string& column);

}  // namespace squall
