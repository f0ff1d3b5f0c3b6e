#pragma once

#include "construct/partition/partitioner.h"
#include "construct/assemble/whole_graph.h"

namespace squall {

struct Assignment {
  /// With the nodes of all types numbered end to end.
  Parts parts;
  int num_parts;
  /// How it came about, for the manifest.
  std::string method;
};

/// Balances nodes, edges and training items. An edge goes with its destination.
Assignment assign_parts(Workspace& workspace, const WholeGraph& graph, int num_parts,
                        PartMethod method, int64_t seed);

}  // namespace squall
