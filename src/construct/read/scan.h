#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "construct/spill/workspace.h"
#include "formats/tables/cells.h"
#include "formats/tables/table_file.h"

namespace squall {

/// One consumer of a table. For each batch, `take` receives the cells of the `columns` named here.
struct Stage {
  std::vector<std::string> columns;
  std::function<void(std::span<const Cells>)> take;
};

/// Reads the files once for all the stages, or not at all if there are none. Each byte of the files
/// counts as `weight` in the workspace's progress.
void scan(Workspace& workspace, std::span<const TableFile> files, std::span<const Stage> stages,
          double weight = 1);

}  // namespace squall
