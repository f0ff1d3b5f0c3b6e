#pragma once

#include "construct/assemble/resources.h"
#include "construct/read/read_columns.h"

namespace squall {

/// Estimates the graph's size from the first rows of each table and the sizes of its files. The
/// estimate errs on the small side.
GraphSize estimate_size(const GraphSpec& spec, bool add_reverse_edges);

/// Reads the tables into a graph. A homogeneous graph's types are renamed to _N and _E. Reverse
/// edges are not added.
WholeGraph read_graph(Workspace& workspace, const GraphSpec& spec, const ReadOptions& options);

}  // namespace squall
