#pragma once

#include <span>
#include <vector>

#include "engine/kernels/rows.h"
#include "engine/sampling/neighbours.h"
#include "engine/fetch/features.h"

namespace squall {

/// What one layer computes, and from what. A layer's destinations are the first of its inputs, and
/// its inputs are the destinations of the layer before, so a node has one local id in all layers.
struct Block {
  /// By type.
  std::vector<Buffer<OriginalId>> dests;
  /// By type: each destination as its own source.
  std::vector<Segments> selves;
  /// By relation.
  std::vector<Segments> relations;
  /// By relation, where they were asked for: each edge's features and original id.
  std::vector<Matrix> edge_features;
  std::vector<Buffer<OriginalId>> edge_ids;

  int64_t num_dests() const;
  int64_t num_edges() const;
};

struct Sample {
  /// From the input side.
  std::vector<Block> blocks;
  /// What the first block reads. The seeds come first.
  NodeSet inputs;
  /// By type, if there are any: further inputs, each the sum of some nodes.
  std::vector<Bags> bags;
};

/// By layer and relation.
using Fanouts = std::vector<std::vector<int64_t>>;

struct SampleQuery {
  const Fanouts& fanouts;
  /// The layers [first_layer, end_layer) are sampled.
  int first_layer;
  int end_layer;
  Key key;
  const HiddenEdges& hidden;
  const ExcludedEdges& excluded;
  /// By relation.
  const FeatureColumns& edge_columns;
};

/// Collective, with the same query on every rank. Each destination is sampled on its own host. The
/// seeds of a type must be distinct.
Sample sample_blocks(const Graph& graph, Group& group, const NodeSet& seeds,
                     const SampleQuery& query);

}  // namespace squall
