// One training step, in two halves: what can be done ahead, and what needs the current model.
#pragma once

#include "learn/models/encoder.h"
#include "learn/train/schedule.h"

namespace squall {

/// Each task has a sample of its own, since they leave out different edges.
struct TaskBatch {
  Targets targets;
  /// Carries embeddings from the ranks that compute them to those that need them.
  Route target_route;
  AskedNodes seeds;
  Sample sample;
  /// Without the learnable rows.
  EncoderInputs inputs;
  /// Carries those.
  Route row_route;
  AskedNodes updated_rows;
  /// Of the sample as it was drawn, before any partial sums.
  int64_t edges = 0, segments = 0, input_count = 0, learnable_count = 0;
  Breakdown breakdown;
};

using Batch = std::vector<TaskBatch>;

/// Collective, on the prefetch group. Sets only the targets, the seeds and the sample.
TaskBatch sample_task(const Job& job, const Tasks& tasks, const Schedule& schedule, int task,
                      int64_t index);

/// Collective, on the prefetch group. `index` counts the run's steps from zero.
Batch prepare_batch(const Job& job, const Tasks& tasks, const Schedule& schedule, int64_t index);

struct TaskGradients {
  /// This rank's share.
  double loss;
  /// For the batch's `updated_rows`.
  std::vector<Rows> rows;
};

/// Collective, on the training group. Adds to the model's dense gradients.
TaskGradients compute_gradients(const Task& task, TaskBatch& batch, Key dropout, Laps& laps);

/// Collective, on the training group. A loss that is not finite fails before anything is updated.
StepRecord train_step(Job& job, const Tasks& tasks, const Schedule& schedule, Batch batch,
                      int64_t index, Laps& laps);

}  // namespace squall
