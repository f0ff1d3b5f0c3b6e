// Draws a batch of edges with their negatives. Each host looks up those of the batch's edges that
// it stores. Every rank then learns all of them, since all must keep them out of their samples, and
// takes an even slice to score.
//
// Every draw is keyed by a position in the whole batch, so the ranks together get the same edges
// and negatives on any layout. Only the local samplers, which draw from a rank's own nodes, do not.
#pragma once

#include <functional>

#include "config/model_choices.h"
#include "engine/sampling/items.h"
#include "engine/sampling/targets.h"

namespace squall {

/// The columns that a relation has for link prediction.
struct LinkColumns {
  std::optional<int> weights, hard_negatives, fixed_negatives;
  /// How many of an edge's negatives come from `hard_negatives`.
  int64_t hard_count = 0;
};

/// Which edges a LinkTargets takes, and how it draws their negatives.
struct LinkRecipe {
  /// A relation without splits gives all its edges.
  std::vector<int> relations;
  /// Which split is taken, and its name in the graph.
  Split split = Split::kTrain;
  std::string split_name;
  NegativeSampler sampler = NegativeSampler::kUniform;
  int64_t num_negatives = 0;
  bool replace_both_ends = false, exclude_targets = true;
  /// By relation.
  std::vector<LinkColumns> columns;
  /// What an edge with this many negatives adds to `Targets::divisor`.
  std::function<double(int64_t)> loss_share = [](int64_t /*negatives*/) { return 1.0; };
};

/// The graph and the hidden edges must outlive it.
class LinkTargets {
 public:
  /// Collective.
  LinkTargets(const Graph& graph, Group& group, const HiddenEdges& hidden, LinkRecipe recipe);

  /// The edges of each relation. Their ordinals run from zero, relation after relation.
  std::vector<int64_t> counts() const;

  /// Collective. `ordinals` are the whole batch's.
  Targets draw(Group& group, std::span<const int64_t> ordinals, Key key) const;

 private:
  struct BatchEdge;
  struct BatchEdges;

  BatchEdges gather_batch(Group& group, std::span<const int64_t> ordinals, Key key) const;
  void read_columns(Graph::Place place, Key key, BatchEdges& batch) const;
  void draw_negatives(Key key, int64_t count, LinkQuery& query) const;
  void fill_slice(std::span<const BatchEdge> all, std::span<const OriginalId> hard, Key key,
                  LinkQuery& query) const;

  const Graph& graph_;
  const HiddenEdges& hidden_;
  LinkRecipe recipe_;
  bool joint_, local_;
  /// For each relation. Their ordinals are laid end to end, from `starts_`.
  std::vector<ItemSet> items_;
  std::vector<int64_t> starts_ = {0};
};

}  // namespace squall
