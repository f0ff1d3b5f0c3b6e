#pragma once

#include "construct/read/read_columns.h"
#include "construct/assemble/resources.h"

namespace squall {

/// From the first rows of each table and the sizes of its files. It errs on the small side.
GraphSize estimate_size(const GraphSpec& spec, bool add_reverse_edges);

/// A homogeneous graph comes renamed. Reverse edges are not added.
WholeGraph read_graph(Workspace& workspace, const GraphSpec& spec, const ReadOptions& options);

}  // namespace squall
