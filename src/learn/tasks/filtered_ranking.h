#pragma once

#include "engine/sampling/items.h"
#include "learn/infer/embedder.h"
#include "learn/metrics/ranking.h"
#include "learn/retrieval/candidates.h"
#include "learn/retrieval/edges_by_source.h"

namespace squall {

/// Ranks each end of a relation's edges among all nodes of its type, leaving out those that would
/// make an edge of the input.
class FilteredRanking {
 public:
  /// The embedder must hold the types at both ends.
  FilteredRanking(LoadedModel& model, const TaskPlan& task, const Embedder& embedder, int relation);

  /// Collective. Takes each rank's `edges`. Only rank 0's tally grows.
  void add(std::span<const Item> edges, RankTally& tally) const;

 private:
  LoadedModel& model_;
  const TaskPlan& task_;
  const Embedder& embedder_;
  int relation_;
  EdgesBySource known_;
  /// For the destinations, and for the sources.
  std::array<std::shared_ptr<OwnCandidates>, 2> candidates_;
};

}  // namespace squall
