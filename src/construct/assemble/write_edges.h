#pragma once

#include "construct/assemble/part_files.h"

namespace squall {

/// In the workspace's progress, an edge counts as this many bytes of a column.
inline constexpr double kEdgeWork = 32;

/// The global ids of a relation's source nodes and destination nodes, indexed by original id.
struct EndIds {
  const BigArray<NodeNumber>& sources;
  const BigArray<NodeNumber>& dests;
};

/// Sorts the relation's edges by destination, writes them, and adds the relation to the manifest,
/// with its `reverse` unset. The manifest must already have the node types and the earlier
/// relations.
void write_edges(Workspace& workspace, const EdgeTable& edges, EndIds ids, PartFiles& files,
                 Manifest& manifest);

}  // namespace squall
