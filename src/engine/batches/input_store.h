#pragma once

#include "engine/device/device.h"
#include "engine/device/rows.h"
#include "engine/fetch/feature_cache.h"
#include "engine/fetch/learnable_rows.h"

namespace squall {

/// Gives an encoder its inputs, by node type, where it computes. This class leaves everything on
/// the host, and `move_inputs` makes one for a device.
class InputStore {
 public:
  InputStore(const Graph& graph, const FeatureColumns& columns, const FeatureCache& cache,
             const OwnedRows& rows)
      : graph_(graph), columns_(columns), cache_(cache), rows_(rows) {}
  virtual ~InputStore() = default;

  /// Collective, on any thread. Gives each node's features, and then each bag's.
  virtual std::vector<Rows> features(Group& group, const NodeSet& nodes,
                                     std::span<const Bags> bags) const {
    return as_rows(cache_.fetch(graph_, group, columns_, nodes, bags));
  }

  /// Collective. Gives learnable rows, which come along a route from their owners.
  virtual std::vector<Rows> pull(Group& group, const Route& route) const {
    return as_rows(rows_.pull(group, route));
  }

  /// Takes one step of Adam on the row of each of the `nodes`, which this rank owns.
  virtual void update(RowOptimiser& optimiser, int type, std::span<const GlobalId> nodes,
                      Rows gradients, double rate) {
    optimiser.update(rows_, type, nodes, on_host(std::move(gradients)), rate);
  }

  /// Where learnable rows reside on a device, only that copy is trained. These copy the rows, or
  /// their moments, to it and from it.
  virtual void upload() {}
  virtual void download() {}
  virtual void upload_moments(const RowOptimiser& /*optimiser*/) {}
  virtual void download_moments(const RowOptimiser& /*optimiser*/) {}

 protected:
  const Graph& graph_;
  const FeatureColumns& columns_;
  const FeatureCache& cache_;
  const OwnedRows& rows_;
};

/// What may stay on a device for the whole job.
struct Residency {
  /// The memory goes to the learnable rows of as many types as fit, and then to their features.
  int64_t bytes;
  Precision features;
  /// Whether the rows will be trained, and so need room for Adam's moments.
  bool with_moments;
};

/// Gives the same inputs on a device. What does not stay there is copied for each batch.
std::unique_ptr<InputStore> move_inputs(const InputStore& host, const Device& device,
                                        Residency residency);

}  // namespace squall
