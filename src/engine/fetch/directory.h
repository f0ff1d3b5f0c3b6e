#pragma once

#include <vector>

#include "cluster/comm/group.h"
#include "graph/graph.h"

namespace squall {

/// Collective. By type, the global id of each original id. Ids may repeat.
NodeSet find_global_ids(const Graph& graph, Group& group,
                        const std::vector<Buffer<OriginalId>>& originals);

/// Collective. By type, the original id of each node. The nodes of a type must be distinct.
std::vector<Buffer<OriginalId>> find_original_ids(const Graph& graph, Group& group,
                                                  const NodeSet& nodes);

/// Collective. The same for raw ids.
std::vector<RawIds> find_raw_ids(const Graph& graph, Group& group, const NodeSet& nodes);

}  // namespace squall
