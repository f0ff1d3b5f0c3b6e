#pragma once

#include <filesystem>

#include "construct/assemble/whole_graph.h"

namespace squall {

/// Reads an unpacked OGB data set. The columns get GraphStorm's names: feat, year and labels. No
/// reverse edges are added.
WholeGraph read_ogb_graph(Workspace& workspace, const std::filesystem::path& folder);

}  // namespace squall
