#pragma once

#include "api/batch_placer.h"
#include "api/state.h"
#include "config/options.h"
#include "engine/batches/pipeline.h"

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
  bool is_held_out = false;
};

/// Runs the engine's pipeline for one loader, and turns its batches into the caller's arrays. Once
/// it is made, only the loader's thread uses it.
class BatchMaker {
 public:
  /// Collective, on the caller's group.
  BatchMaker(const Graph& opened, const Sampling& sampling);

  /// Collective, on the caller's group. Returns false if the loader was given no device.
  bool move_to_device();

  /// Collective, on the loader's group.
  MadeBatch make(Group& group, const SeedSource& source, int64_t index);

  const Pipeline::Columns& columns() const { return pipeline_.columns(); }

  const std::shared_ptr<const Graph::State> shared;
  const squall::Graph& graph = shared->graph;
  const Key key;
  const Fanouts fanouts;
  HiddenEdges hidden;

 private:
  BatchRecipe recipe(const SeedSource& source, int64_t index) const;
  /// A loader of the graph whose resident features would serve this one, or null.
  std::shared_ptr<const BatchMaker> find_alike() const;

  /// The caller's learnable rows are its own affair, so the pipeline gets none.
  const OwnedRows no_rows_{graph, std::vector<int64_t>(graph.schema().num_node_types())};
  Pipeline pipeline_;
  std::optional<int64_t> cache_bytes_, resident_bytes_;
  std::optional<std::string> device_;
  std::optional<BatchPlacer> placer_;
  bool has_filled_cache_ = false;
};

}  // namespace squall::api
