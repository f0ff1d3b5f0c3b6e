#pragma once

#include "construct/assemble/whole_graph.h"
#include "construct/partition/partitioner.h"

namespace squall {

struct Assignment {
  /// The partition of each node, with the nodes of all types numbered end to end.
  Parts parts;
  int num_parts;
  /// The name of the method that made the assignment, for the manifest.
  std::string method;
};

/// Chooses a partition for each node, balancing nodes, edges and training items. An edge counts
/// towards its destination's partition.
Assignment assign_parts(Workspace& workspace, const WholeGraph& graph, int num_parts,
                        PartMethod method, int64_t seed);

}  // namespace squall
