#pragma once

#include "engine/device/device.h"
#include "engine/device/rows.h"
#include "engine/fetch/feature_cache.h"
#include "engine/fetch/learnable_rows.h"

namespace squall {

/// Gives the encoder its inputs, by type. This one leaves everything on the host.
class InputStore {
 public:
  InputStore(const Graph& graph, const FeatureColumns& columns, const FeatureCache& cache,
             LearnableRows& rows)
      : graph_(graph), columns_(columns), cache_(cache), rows_(rows) {}
  virtual ~InputStore() = default;

  /// Collective, on either thread. Each node's features, then each bag's.
  virtual std::vector<Rows> features(Group& group, const NodeSet& nodes,
                                     std::span<const Bags> bags) const {
    return as_rows(cache_.fetch(graph_, group, columns_, nodes, bags));
  }

  /// Collective. Learnable rows, along a route to their owners.
  virtual std::vector<Rows> pull(Group& group, const Route& route) const {
    return as_rows(rows_.values.pull(group, route));
  }

  /// One step of Adam on each of the `nodes`, which this rank owns.
  virtual void update(int type, std::span<const GlobalId> nodes, Rows gradients, double rate) {
    rows_.update(type, nodes, on_host(std::move(gradients)), rate);
  }

  /// Between the learnable rows of the host and any copy on a device, which alone is trained.
  virtual void upload() {}
  virtual void download() {}

 protected:
  const Graph& graph_;
  const FeatureColumns& columns_;
  const FeatureCache& cache_;
  LearnableRows& rows_;
};

struct Residency {
  /// For the learnable rows of as many types as fit, and then for their features.
  int64_t bytes;
  Precision features;
};

/// The same inputs, on a device. What does not stay there is copied for each batch.
std::unique_ptr<InputStore> move_inputs(const InputStore& host, const Device& device,
                                        Residency residency);

}  // namespace squall
