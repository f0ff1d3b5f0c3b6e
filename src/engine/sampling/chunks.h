#pragma once

#include "graph/graph.h"

namespace squall {

/// Layer-by-layer inference takes a rank's own nodes in chunks, each with a bounded number of nodes
/// and edges. This returns the end of the chunk that starts at `first`, counting nodes as
/// `Graph::owned_node` does. `fanouts` has an entry for each relation.
int64_t end_of_chunk(const Graph& graph, const std::vector<int64_t>& fanouts, int type,
                     int64_t first);

}  // namespace squall
