#pragma once

#include <vector>

#include "comm/group.h"
#include "graph/graph.h"

namespace squall {

/// Collective. By type, the global id of each original id. Ids may repeat.
NodeSet find_global_ids(const Graph& graph, Group& group,
                        const std::vector<Buffer<OriginalId>>& originals);

}  // namespace squall
