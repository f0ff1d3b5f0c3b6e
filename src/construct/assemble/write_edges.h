#pragma once

#include "construct/assemble/part_files.h"

namespace squall {

/// In the workspace's progress, an edge counts as this many bytes of a column.
inline constexpr double kEdgeWork = 32;

/// The global id of each node, by original id.
struct EndIds {
  const BigArray<NodeNumber>& sources;
  const BigArray<NodeNumber>& dests;
};

/// Sorts the relation's edges by destination, writes them, and adds it to the manifest, which has
/// the node types and the relations before it. Its `reverse` is left unset.
void write_edges(Workspace& workspace, const EdgeTable& edges, EndIds ids, PartFiles& files,
                 Manifest& manifest);

}  // namespace squall
