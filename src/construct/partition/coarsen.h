#pragma once

#include "construct/partition/level.h"

namespace squall {

struct Coarsening {
  Level coarse;
  /// The coarse node that each node became part of.
  BigArray<NodeNumber> cluster_of;
};

/// Merges nodes into clusters that are small beside one of `num_parts` partitions. The coarse level
/// gets a sample of the edges if there are over `wanted_arcs`, and over 16 for each cluster.
Coarsening coarsen(Workspace& workspace, const Level& level, int num_parts, int64_t wanted_arcs,
                   Key key);

}  // namespace squall
