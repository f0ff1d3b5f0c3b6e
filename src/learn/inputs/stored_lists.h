#pragma once

#include "engine/transformer/token_lists.h"
#include "graph/graph.h"
#include "learn/models/spec.h"

namespace squall {

/// The tokens or the categories of some nodes of this host, under their original ids. What the
/// input's encoder could not take is rejected.
TokenLists read_lists(const Graph& graph, const ModelSpec& spec, int type,
                      const EncodedInput& input, std::span<const GlobalId> nodes);

}  // namespace squall
