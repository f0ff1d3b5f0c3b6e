// No result of a device is used until it has repeated a little of the CPU's work. The checks run
// the same programs as the job does, on a few dozen nodes, so that they take no time to speak of.
#pragma once

#include "learn/train/step.h"

namespace squall {

/// All of it is collective. It is made while the CPU still computes, and used once the model has
/// moved to its device.
class StepCheck {
 public:
  /// Takes part of the step with this index, with the reference kernels. Nothing is updated.
  StepCheck(TrainingRun& run, const Tasks& tasks, const Schedule& schedule, int64_t index);

  /// Fails unless the device gives the same sizes of samples, loss, gradients and updates.
  void compare(Drawer drawer) const;

 private:
  struct Outcome {
    /// These two are over all ranks, and the others are this rank's.
    StepTally tally{};
    Buffer<float> dense;
    /// The gradients of the learnable rows, by type and row.
    std::map<std::pair<int, int64_t>, std::vector<float>> rows;

    void add_row(int type, int64_t place, std::span<const float> gradient);
    void add_rows(const Graph& graph, int type, GradientsOfRows part);
  };

  Outcome try_step(Drawer drawer) const;
  void try_plainly(StepBatch& batch, Outcome& outcome) const;
  void try_fused(const StepBatch& batch, Drawer drawer, Outcome& outcome) const;

  TrainingRun& run_;
  const Tasks& tasks_;
  const Schedule& schedule_;
  int64_t index_;
  Outcome expected_;
};

/// The same for the embeddings of evaluation and inference. It does nothing without a device.
class EmbeddingCheck {
 public:
  explicit EmbeddingCheck(LoadedModel& model);
  void compare() const;

 private:
  Buffer<float> embed() const;

  LoadedModel& model_;
  Buffer<float> expected_;
};

}  // namespace squall
