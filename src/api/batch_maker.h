#pragma once

#include "api/state.h"
#include "config/options.h"
#include "engine/sampling/sampler.h"
#include "engine/fetch/feature_cache.h"
#include "engine/sampling/targets.h"

namespace squall::api {

/// What a loader's batches start from.
struct SeedSource {
  int64_t steps = 0;
  bool shuffles = false;
  /// Collective, on the loader's group. `index` counts the steps of all epochs.
  std::function<Targets(Group&, int64_t index)> draw;
  /// For links: those that every batch lists, with the negatives of each edge.
  std::vector<int> relations;
  int64_t num_negatives = 0;
};

/// Turns seeds into batches. Once it is made, only the loader's thread uses it.
class BatchMaker {
 public:
  /// Collective, on the caller's group.
  BatchMaker(const Graph& graph, const Sampling& sampling);

  /// Collective, on the loader's group.
  Batch make(Group& group, const SeedSource& source, int64_t index);

  const std::shared_ptr<const Graph::State> shared;
  const squall::Graph& graph = shared->graph;
  const Key key;
  const Fanouts fanouts;
  const Twins twins;
  HiddenEdges hidden;

 private:
  Sample sample(Group& group, const SeedSource& source, const Targets& targets,
                int64_t index) const;

  FeatureColumns features_, edge_features_;
  std::optional<int64_t> cache_bytes_;
  /// Filled before the first batch.
  std::optional<FeatureCache> cache_;
};

}  // namespace squall::api
