// One training step, in two halves: what can be done ahead, and what needs the current model.
#pragma once

#include "learn/models/encoder.h"
#include "learn/train/schedule.h"
#include "learn/train/training_run.h"

namespace squall {

/// One task's share of a step. Each task has a sample of its own, since they leave out different
/// edges.
struct TaskBatch {
  Batch batch;
  /// This rank's learnable rows that any rank's sample reads.
  AskedNodes updated_rows;
  SampleSize size;
  Breakdown breakdown;
};

using StepBatch = std::vector<TaskBatch>;

/// Collective. Draws the targets and the sample of the task with this `number`, and fetches
/// nothing. `index` counts the run's steps from zero.
Batch sample_task(Group& group, const Task& task, const Schedule& schedule, int number,
                  int64_t index);

/// Collective, on the prefetch group. Fills the pipeline's cache from samples of these tasks.
void fill_cache(TrainingRun& run, const Tasks& tasks, const Schedule& schedule);

/// Collective. It reads nothing that training changes, so it may run ahead on a group of its own.
StepBatch prepare_step(Group& group, const Tasks& tasks, const Schedule& schedule, int64_t index);

struct TaskGradients {
  /// This rank's share of the loss.
  double loss;
  /// The gradients of the batch's `updated_rows`.
  std::vector<Rows> rows;
};

/// Collective, on the model's group. Adds to the model's dense gradients.
TaskGradients compute_gradients(const Task& task, TaskBatch& part, Key dropout, Laps& laps);

/// Collective, on the model's group. A loss that is not finite fails before anything is updated.
StepRecord train_step(TrainingRun& run, const Tasks& tasks, const Schedule& schedule,
                      StepBatch batch, int64_t index, Laps& laps);

}  // namespace squall
