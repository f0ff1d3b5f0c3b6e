// The partitioner's view: the nodes of all types numbered end to end, joined by undirected edges.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "construct/spill/big_array.h"

namespace squall {

/// A node's number during construction, counted from zero in 32 bits. The partitioner numbers the
/// nodes of all types end to end, and numbers a coarse level's clusters afresh. Elsewhere in
/// construction the number usually counts within one type, as an original or a global id.
using NodeNumber = uint32_t;
/// Stands for no node, as when a raw id is not found.
inline constexpr NodeNumber kNoNode = UINT32_MAX;

struct Ends {
  NodeNumber source;
  NodeNumber dest;
  bool operator==(const Ends&) const = default;
};
using VisitEnds = std::function<void(std::span<const Ends>)>;

/// A node's load is what it adds to its partition, in three kinds: one node, its in-edges and its
/// training items.
inline constexpr int kLoadKinds = 3;
using Load = std::array<int64_t, kLoadKinds>;
using LoadOf = std::function<Load(NodeNumber)>;

inline void add_load(Load& sum, const Load& load, int sign = 1) {
  for (int kind = 0; kind < kLoadKinds; ++kind) sum[kind] += sign * load[kind];
}

struct FlatGraph {
  int64_t nodes = 0;
  int64_t edges = 0;
  LoadOf load_of;
  /// Gives each edge once, in batches. Edges may repeat, and may be loops.
  std::function<void(const VisitEnds&)> for_edges;
};

/// A partition's number. `Parts` holds one for each node.
using PartIndex = uint16_t;
using Parts = BigArray<PartIndex>;

}  // namespace squall
