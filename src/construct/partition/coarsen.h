#pragma once

#include "construct/partition/level.h"

namespace squall {

struct Coarsening {
  Level coarse;
  /// The coarse node that each node became part of.
  BigArray<NodeNumber> cluster_of;
};

/// Merges nodes into clusters, each small compared with one of `num_parts` partitions. If the arcs
/// between clusters number more than `wanted_arcs`, and more than 16 for each cluster, the coarse
/// level gets only a sample of them.
Coarsening coarsen(Workspace& workspace, const Level& level, int num_parts, int64_t wanted_arcs,
                   Key key);

}  // namespace squall
