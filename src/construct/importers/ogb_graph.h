#pragma once

#include <filesystem>

#include "construct/assemble/whole_graph.h"

namespace squall {

/// With GraphStorm's names: the columns are feat, year and labels. No reverse edges are added.
WholeGraph read_ogb_graph(Workspace& workspace, const std::filesystem::path& folder);

}  // namespace squall
