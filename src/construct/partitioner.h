#pragma once

#include "construct/whole_graph.h"

namespace squall {

enum class PartMethod : uint8_t { kMetis, kRandom };

/// Each node's partition, by type and original id.
using Assignment = std::vector<Buffer<int32_t>>;

/// Balances nodes, edges and training items. An edge goes with its destination.
Assignment assign_parts(const WholeGraph& graph, int num_parts, PartMethod method, int64_t seed);

}  // namespace squall
