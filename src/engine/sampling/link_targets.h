// A batch of edges with their negatives. Every rank learns all of its edges, since all must exclude
// them, and takes an even slice.
#pragma once

#include "engine/sampling/items.h"
#include "learn/plan/plan.h"
#include "engine/sampling/targets.h"

namespace squall {

/// What it is given must outlive it.
class LinkTargets {
 public:
  /// Of the head's training relations. One without splits gives all its edges.
  LinkTargets(const Graph& graph, const Head& head, const HiddenEdges& hidden, const Twins& twins,
              Split split);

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
  const Head& head_;
  const TaskConfig& config_ = head_.config;
  const HiddenEdges& hidden_;
  const Twins& twins_;
  Split split_;
  NegativeSampler sampler_ = config_.train_negative_sampler;
  bool joint_, local_;
  /// For each relation. Their ordinals are laid end to end, from `starts_`.
  std::vector<ItemSet> items_;
  std::vector<int64_t> starts_ = {0};
};

}  // namespace squall
