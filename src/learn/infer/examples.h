// A head's nodes or edges, as its decoder takes them. A node is dealt with by the rank that owns
// it, and an edge by a rank of the host that stores it.
#pragma once

#include "learn/models/decoders.h"
#include "engine/sampling/items.h"
#include "learn/plan/plan.h"

namespace squall {

ItemSet items_in(const Graph& graph, const Head& head, Split split);

/// Deals a host's edges out to its ranks.
inline bool is_my_turn(const Graph& graph, int64_t index) {
  return index % graph.layout().ranks_per_host == graph.layout().local_rank();
}

struct OwnExamples {
  /// What the examples' sources and destinations are places in.
  NodeSet nodes;
  Examples examples;
};

enum class Labels : bool { kWithout, kWith };

/// This rank's share of the `items`. A label that does not suit the task is rejected.
OwnExamples own_examples(const Graph& graph, const Head& head, std::vector<Item> items,
                         Labels labels);

}  // namespace squall
