#pragma once

#include <optional>
#include <vector>

#include "learn/infer/stages.h"

namespace squall {

/// Embeddings from the model as it stands, without dropout. Samples do not depend on the
/// batch, so both ways of working give the same result. Collective, on the model's group.
///
/// In a job that saves on a warning signal, such a signal makes it throw Interrupted on all ranks.
class Embedder {
 public:
  /// Samples each batch's neighbourhood when asked.
  Embedder(LoadedModel& model, View view);

  /// Computes every node of the `types` now, a layer at a time.
  Embedder(LoadedModel& model, View view, const std::vector<bool>& types);

  const View& view() const { return view_; }

  /// Whether it has already computed every node of the `types`. Not collective.
  bool holds(const std::vector<bool>& types) const;

  /// By type, a row for each node. The nodes of a type must be distinct.
  std::vector<RowView> embed(const NodeSet& nodes) const {
    return std::move(embed({&nodes, 1}).front());
  }
  /// The same for several batches.
  std::vector<std::vector<RowView>> embed(std::span<const NodeSet> batches) const;
  /// How many batches of so many items are best asked for at once. Not collective.
  int64_t batches_at_once(int64_t items) const;

  /// The rows of this rank's own nodes, of the types that it `holds`. Not collective.
  const OwnedRows& owned() const;

 private:
  LoadedModel* model_;
  View view_;
  /// One of these two is set.
  std::unique_ptr<Stages> in_batches_;
  std::optional<OwnedRows> table_;
};

/// By stage: the types whose output is needed for the last to give `types`.
std::vector<std::vector<bool>> types_by_stage(const LoadedModel& model, const View& view,
                                              const std::vector<bool>& types);

/// Collective. One stage for all the owned nodes of the `types`. A view without stages gives its
/// inputs.
std::unique_ptr<StageStates> compute_stage(LoadedModel& model, const View& view, int stage,
                                           const std::vector<bool>& types,
                                           const StageStates* previous);

/// The scratch space that this host needs to compute every node of the `types`, a layer at a time.
int64_t layerwise_bytes(const LoadedModel& model, const View& view, const std::vector<bool>& types);

/// Keeps the last embedder, for as long as the model does not change.
class Embedders {
 public:
  explicit Embedders(LoadedModel& model) : model_(model) {}

  /// Valid until the next call. `whole` has it work layer by layer, whatever the view says. So does
  /// a hub whose edges the view takes all of. Neither does if the layers have nowhere to stay.
  const Embedder& get(const View& view, const std::vector<bool>& types, bool whole = false);

 private:
  LoadedModel& model_;
  std::optional<Embedder> last_;
};

}  // namespace squall
