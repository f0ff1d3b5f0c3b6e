#pragma once

#include "construct/partitioner.h"
#include "graph/manifest.h"

namespace squall {

/// Stores the graph, replacing an earlier one of this name only once it is whole. `manifest` comes
/// with its path, name, method and number of partitions, and the rest is filled in.
void write_graph(const WholeGraph& graph, const Assignment& assignment, Manifest& manifest);

}  // namespace squall
