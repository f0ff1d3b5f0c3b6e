// Edges to score, each beside its negatives.
#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "sampling/edge_filter.h"

namespace squall {

/// Negative j of edge i is `pool[(offset + i * stride + j) % pool.size()]`.
struct Negatives {
  Buffer<OriginalId> pool;
  int64_t offset = 0;
  int64_t stride = 0;

  /// Adds `count` of a type's `nodes`, uniformly and with replacement.
  void draw(Key key, int64_t nodes, int64_t count);
};

struct LinkQuery {
  int relation = 0;
  /// The negatives stand in for the source rather than the destination.
  bool replace_source = false;
  std::vector<EdgeEnds> edges;
  Negatives negatives;
};

/// One end of each edge, and the candidates for its other end. Ids are places in
/// `LinkBatch::nodes`.
struct Links {
  int relation;
  int anchor_type;
  int candidate_type;
  Buffer<LocalId> anchors;
  /// `width` for each anchor: the true end, then the negatives.
  Buffer<LocalId> candidates;
  int64_t width;
};

struct LinkBatch {
  NodeSet nodes;
  std::vector<Links> links;
};

/// Collective.
LinkBatch make_links(const Graph& graph, Group& group, std::span<const LinkQuery> queries,
                     int64_t negatives);

}  // namespace squall
