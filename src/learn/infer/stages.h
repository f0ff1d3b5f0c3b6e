#pragma once

#include "engine/batches/read_ahead.h"
#include "learn/model/loaded_model.h"

namespace at {
class Tensor;
}

namespace squall {

class Carry;

namespace fused {
class Embedding;
}

/// What ends a view with `unit_length`.
void scale_to_unit_length(const Matrix& rows);

/// The states of all the nodes that this rank owns, after some stage. They are on the device if it
/// has room and a further stage will read them, and otherwise on the host.
class StageStates {
 public:
  /// Collective. `widths` are by node type, and zero for a type that is left out.
  StageStates(const LoadedModel& model, const std::vector<int64_t>& widths, bool is_last);
  StageStates(const StageStates&) = delete;
  StageStates& operator=(const StageStates&) = delete;
  ~StageStates();

  bool is_on_device() const;

  /// If the states are on the device, these have their shape, and are never touched.
  OwnedRows host;
  /// By type. They are undefined if the states are on the host.
  std::vector<at::Tensor> device;
};

/// Runs the stages [first, end) of a view, batch after batch, on the CPU or on the device. All its
/// functions are collective, on the model's group.
class Stages {
 public:
  /// `previous` has the stage before, if there is one, and must outlive it.
  Stages(LoadedModel& model, View view, int first, int end, const StageStates* previous);
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;
  ~Stages();

  /// By type, a row for each node. The nodes of a type must be distinct.
  std::vector<RowView> embed(const NodeSet& nodes) {
    return std::move(embed({&nodes, 1}, [] {}).front());
  }
  /// The same for several batches, which inputs on disk are read ahead for. It calls `before_piece`
  /// often.
  std::vector<std::vector<RowView>> embed(std::span<const NodeSet> batches,
                                          const std::function<void()>& before_piece);
  /// From now on, a NaN or an infinity is a result like any other.
  void allow_any_value() { allows_any_value_ = true; }
  /// Computes all the owned nodes of a type, a chunk at a time, and calls `before_chunk` for each.
  void fill(int type, const StageStates& output, const std::function<void()>& before_chunk);
  /// Fails if `fill` has left a NaN or an infinity on the device. Not collective.
  void check(int type, const StageStates& output) const;

 private:
  Batch aim(Targets targets) const;
  /// Calls `use` with a batch for each of so many lists of owned nodes.
  void for_batches(int64_t count, const std::function<NodeSet(int64_t)>& nodes_of,
                   const std::function<void(int64_t, Batch&)>& use);
  /// Does the same work as `compute` for each batch, in pieces that fit in memory.
  std::vector<std::vector<Matrix>> compute_in_pieces(std::span<const Batch> batches,
                                                     const std::function<void()>& before_piece);
  /// Does the same for at most one node, a slice of its edges at a time.
  std::vector<Matrix> compute_in_slices(const NodeSet& hub) const;
  void complete(Batch& batch) const;
  std::vector<Matrix> compute(Batch& batch);
  /// Checks the states of the `seeds`, and scales them if the view says so.
  std::vector<Matrix> finish(std::vector<Matrix> states, const NodeSet& seeds) const;
  std::vector<Matrix> compute_plainly(Batch& batch, Carry* carry = nullptr) const;
  std::vector<at::Tensor> compute_fused(Batch& batch);
  void make_program(std::vector<bool> seed_types);

  LoadedModel& model_;
  View view_;
  const StageStates* previous_;
  BatchRecipe recipe_;
  bool allows_any_value_ = false;
  Drawer drawer_ = Drawer::kHost;
  std::unique_ptr<fused::Embedding> program_;
  std::optional<ReadAhead> ahead_;
};

}  // namespace squall
