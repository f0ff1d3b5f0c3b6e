#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tables/cells.h"
#include "tables/table_file.h"

namespace squall {

/// One use of a table: it is given its own columns of each batch.
struct Stage {
  std::vector<std::string> columns;
  std::function<void(std::span<const Cells>)> take;
};

/// Reads the files once for all the stages, or not at all if there are none.
void scan(std::span<const TableFile> files, std::span<const Stage> stages);

}  // namespace squall
