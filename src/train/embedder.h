#pragma once

#include <optional>
#include <vector>

#include "train/job.h"

namespace squall {

/// Embeddings from the job's model as it stands, without dropout. Samples do not depend on the
/// batch, so both ways of working give the same result. Collective, on the training group.
class Embedder {
 public:
  /// Samples each batch's neighbourhood when asked.
  static Embedder sampled(Job& job) { return Embedder(job); }

  /// Computes every node of the `types` now, a layer at a time.
  static Embedder layerwise(Job& job, const std::vector<bool>& types);

  /// Whether it has already computed every node of the `types`. Not collective.
  bool holds(const std::vector<bool>& types) const;

  /// By type, a row for each node. The nodes of a type must be distinct.
  std::vector<RowView> embed(const NodeSet& nodes) const;

 private:
  explicit Embedder(Job& job) : job_(&job) {}

  Job* job_;
  std::optional<OwnedRows> table_;
};

}  // namespace squall
