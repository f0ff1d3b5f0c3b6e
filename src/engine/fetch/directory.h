// Converts between a node's ids, for nodes on any host. The lists that go in and come out are
// indexed by node type.
#pragma once

#include <vector>

#include "cluster/comm/group.h"
#include "graph/graph.h"

namespace squall {

/// Collective. Returns the global id of each original id. The ids may repeat.
NodeSet find_global_ids(const Graph& graph, Group& group,
                        const std::vector<Buffer<OriginalId>>& originals);

/// Collective. Returns the original id of each node. The nodes of a type must be distinct.
std::vector<Buffer<OriginalId>> find_original_ids(const Graph& graph, Group& group,
                                                  const NodeSet& nodes);

/// Collective. Returns the raw id of each node. The nodes of a type must be distinct.
std::vector<RawIds> find_raw_ids(const Graph& graph, Group& group, const NodeSet& nodes);

}  // namespace squall
