#pragma once

#include <span>

#include "base/random.h"
#include "engine/sampling/edge_filter.h"

namespace squall {

/// The fanout that takes every neighbour.
inline constexpr int64_t kAllNeighbours = -1;

/// Nodes of this host, looked up once for all the relations that enter them.
struct Destinations {
  Destinations(const Graph& graph, int type, std::span<const GlobalId> nodes);

  std::span<const GlobalId> nodes;
  Buffer<Graph::Place> places;
  Buffer<OriginalId> originals;
};

struct NeighbourQuery {
  int relation;
  int64_t fanout;
  Key key;
  const HiddenEdges& hidden;
  const ExcludedEdges& excluded;
};

/// The edges that were sampled in one relation. Destinations that got no edges are left out.
struct Neighbours {
  /// `dests` has rising indices into the `Destinations`, and `counts` the number of edges of each.
  Buffer<LocalId> dests;
  Buffer<int64_t> counts;
  /// For each edge: its row in its destination's partition, and its source.
  Buffer<int64_t> rows;
  Buffer<GlobalId> sources;
};

/// Samples up to `fanout` in-edges for each destination whose index is in `among`, uniformly and
/// without replacement, passing over hidden and excluded edges. The choice and its order depend
/// only on the key and the destination's original id.
Neighbours sample_neighbours(const Graph& graph, const Destinations& dests,
                             std::span<const LocalId> among, const NeighbourQuery& query);

}  // namespace squall
