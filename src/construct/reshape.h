#pragma once

#include "construct/whole_graph.h"

namespace squall {

/// Gives a graph of one node type and one relation the names _N and _N,_E,_N.
void rename_if_homogeneous(WholeGraph& graph);

/// Adds `rel-rev` for each relation, with no columns or splits. A homogeneous graph keeps its one
/// relation instead, and gets reversed copies that share their columns and are in no split.
void add_reverse_edges(WholeGraph& graph);

}  // namespace squall
