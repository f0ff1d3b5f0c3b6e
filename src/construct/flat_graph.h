// The partitioner's view: the nodes of all types numbered end to end, joined by undirected edges.
#pragma once

#include <array>

#include "construct/whole_graph.h"

namespace squall {

/// What a node brings to its partition: itself, its in-edges and its training items.
inline constexpr int kLoadKinds = 3;
using Load = std::array<int64_t, kLoadKinds>;

/// Neighbours are distinct, and exclude the node itself. Indices are 32-bit, as METIS's are.
struct Adjacency {
  Buffer<int32_t> offsets;
  Buffer<int32_t> neighbours;
  /// How many edges join the two.
  Buffer<int32_t> weights;
};

/// The first flat id of each type, then the number of nodes.
std::vector<int64_t> type_starts(const WholeGraph& graph);

std::vector<Load> node_loads(const WholeGraph& graph);
Load total_load(std::span<const Load> loads);

/// Rejects a graph that does not fit in 32 bits.
Adjacency undirected_adjacency(const WholeGraph& graph);

}  // namespace squall
