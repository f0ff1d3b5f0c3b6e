#pragma once

#include "graph/graph.h"

namespace squall {

/// Layer-by-layer inference takes a rank's own nodes in chunks that are bounded by their edges.
/// Gives the end of the one that starts at `first`. `fanouts` are by relation.
int64_t end_of_chunk(const Graph& graph, const std::vector<int64_t>& fanouts, int type,
                     int64_t first);

}  // namespace squall
