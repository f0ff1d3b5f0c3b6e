// The partitioner's view: the nodes of all types numbered end to end, joined by undirected edges.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "construct/spill/big_array.h"

namespace squall {

using NodeNumber = uint32_t;
inline constexpr NodeNumber kNoNode = UINT32_MAX;

struct Ends {
  NodeNumber source;
  NodeNumber dest;
  bool operator==(const Ends&) const = default;
};
using VisitEnds = std::function<void(std::span<const Ends>)>;

/// What a node brings to its partition: itself, its in-edges and its training items.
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

/// Each node's partition.
using PartIndex = uint16_t;
using Parts = BigArray<PartIndex>;

}  // namespace squall
