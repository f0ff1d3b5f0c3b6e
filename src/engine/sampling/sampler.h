#pragma once

#include <span>
#include <vector>

#include "engine/fetch/features.h"
#include "engine/kernels/rows.h"
#include "engine/sampling/neighbours.h"

namespace squall {

/// What one layer computes, and from what. A layer's destinations are the first of its inputs, and
/// its inputs are the destinations of the layer before, so a node has one local id in all layers.
struct Block {
  /// For each node type, the original ids of the destinations.
  std::vector<Buffer<OriginalId>> dests;
  /// For each node type, segments in which each destination is its own only source.
  std::vector<Segments> selves;
  /// For each relation, the sampled edges, in local ids.
  std::vector<Segments> relations;
  /// For each relation, the features and the original id of each sampled edge. They are empty for a
  /// relation whose features the query did not ask for.
  std::vector<Matrix> edge_features;
  std::vector<Buffer<OriginalId>> edge_ids;

  int64_t num_dests() const;
  int64_t num_edges() const;
};

/// The sampled neighbourhood of some seeds: all that is needed to compute their embeddings.
struct Sample {
  /// One block for each layer, starting with the layer that reads the inputs.
  std::vector<Block> blocks;
  /// The nodes that the first block reads, in the order of their local ids. The seeds come first.
  NodeSet inputs;
  /// For each node type, further inputs that are each the sum of some nodes. Their local ids follow
  /// those of `inputs`. The list is empty unless `bag_remote_sources` has filled it.
  std::vector<Bags> bags;
};

/// The most neighbours to sample for a destination, indexed by layer and then by relation.
using Fanouts = std::vector<std::vector<int64_t>>;

inline bool passes_messages(const Fanouts& fanouts, int relation) {
  return std::ranges::any_of(fanouts, [&](const auto& counts) { return counts[relation] != 0; });
}

struct SampleQuery {
  const Fanouts& fanouts;
  /// The layers [first_layer, end_layer) are sampled.
  int first_layer;
  int end_layer;
  Key key;
  const HiddenEdges& hidden;
  const ExcludedEdges& excluded;
  /// For each relation, the feature columns to fetch with its sampled edges.
  const FeatureColumns& edge_columns;
};

/// Collective, with the same query on every rank. Each destination is sampled on its own host. The
/// seeds of a type must be distinct.
Sample sample_blocks(const Graph& graph, Group& group, const NodeSet& seeds,
                     const SampleQuery& query);

struct SampleRequest {
  const NodeSet& seeds;
  SampleQuery query;
};

/// Collective. Draws several samples of the same edge columns. Each is what it would be
/// alone, but edges that are on disk are read in one pass for each layer.
std::vector<Sample> sample_blocks(const Graph& graph, Group& group,
                                  std::span<const SampleRequest> requests);

}  // namespace squall
