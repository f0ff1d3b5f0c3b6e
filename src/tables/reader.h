#pragma once

#include <functional>
#include <span>
#include <string>

#include "tables/cells.h"
#include "tables/table_file.h"

namespace squall {

/// Rejects a file that cannot be opened or lacks one of the columns. Reads no rows.
void check_table(const TableFile& file, std::span<const std::string> columns);

/// Calls `visit` with each batch of rows, file by file. Its cells are in the order of `columns`.
void read_table(std::span<const TableFile> files, std::span<const std::string> columns,
                const std::function<void(std::span<const Cells>)>& visit);

}  // namespace squall
