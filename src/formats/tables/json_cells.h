#pragma once

#include "formats/files/json.h"
#include "formats/tables/cells.h"

namespace squall {

/// The cells that a JSON file would give for a column with these values. A null pointer is an empty
/// cell. `source` stands for the file's name in errors.
Cells json_cells(std::span<const Json* const> values, const std::string& source,
                 const std::string& column);

}  // namespace squall
