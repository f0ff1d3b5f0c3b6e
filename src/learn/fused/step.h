// A whole training step as one program: sampling, if the device holds the graph, and then the
// model, its gradients and the optimisers. The host only queues it, and reads its figures later.
#pragma once

#include "engine/program/routine.h"
#include "learn/fused/decoders.h"
#include "learn/fused/updates.h"
#include "learn/models/optimiser.h"

namespace squall::fused {

/// The functions that give the current batch and its targets are left unset.
struct TaskForm {
  SampleForm sample;
  TargetForm targets;
  bool skip_last_self = false;
};

/// What a rank adds to the record of a step. Counts are held as doubles, so that they sum alike.
struct Figures {
  double loss = 0, penalty = 0;
  /// These are counted on the device if it draws the sample.
  double first_layer_dests = 0, edges = 0, segments = 0, inputs = 0, learnable_inputs = 0;
  /// The host's own figures, which only pass through.
  std::array<double, 10> given{};
};

/// It is needed only until `Step::run` returns.
struct StepInput {
  /// By task.
  std::vector<const Batch*> batches;
  std::vector<Key> dropout;
  AdamStep adam{};
  std::array<double, 10> given{};
};

/// The figures of a step that has been queued.
class QueuedStep {
 public:
  QueuedStep(const Peers& peers, const Device& device, const at::Tensor& there);

  /// Waits for the step, but not for any that was queued after it. Gives each rank's figures.
  std::vector<Figures> finish() const;

 private:
  const Peers* peers_;
  at::Tensor here_;
  std::unique_ptr<backend::Mark> arrival_;
};

class Step {
 public:
  /// Without an `optimiser` nothing is updated. The dense gradients then stay in the model, summed
  /// over the ranks, and `row_gradients` gives the others.
  Step(const Sources& sources, const Model& model, const DenseOptimiser* optimiser, UpdateRule rule,
       std::vector<TaskForm> tasks);

  /// The device memory that a step like this takes.
  int64_t bytes(const StepInput& input);
  /// Collective.
  QueuedStep run(const StepInput& input);
  void release() { routine_.release(); }

  struct RowGradients {
    /// Among the rows that this rank owns.
    std::vector<int32_t> places;
    std::vector<float> gradients;
  };
  RowGradients row_gradients(int type) const;
  /// Rows that stay on the host are the caller's to update, once the step has finished and before
  /// the next one runs. These are the gradients of the `count` nodes of a task's `all_asked`.
  Matrix host_gradients(size_t task, int type, int64_t count) const;

 private:
  void build(Tape& tape, Feeds& feeds);
  std::vector<Value> add_losses(Parameters& parameters, Feeds& feeds, const Supply& supply,
                                size_t task);
  void add_figures(Program& program, Feeds& feeds, const Supply& supply,
                   const std::vector<Value>& losses, Region penalty);

  Sources sources_;
  const Model& model_;
  const DenseOptimiser* optimiser_;
  UpdateRule rule_;
  std::vector<TaskForm> tasks_;
  const StepInput* input_ = nullptr;
  Routine routine_;
  /// Kept memory of the program.
  Region figures_;
  std::vector<UsedRows> kept_rows_;
  std::vector<std::vector<Value>> host_gradients_;
};

}  // namespace squall::fused
