#pragma once

#include <span>

#include "base/random.h"
#include "construct/flat_graph.h"

namespace squall {

/// Moves nodes until every partition is within 3% of the mean in each kind of load, or no single
/// move helps. With an `adjacency`, the moves that cut the fewest edges come first.
void balance(std::span<int32_t> parts, int num_parts, std::span<const Load> loads,
             const Adjacency* adjacency, Key key);

}  // namespace squall
