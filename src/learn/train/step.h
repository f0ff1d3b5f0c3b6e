// One training step, in two halves: what can be done ahead, and what needs the current model.
#pragma once

#include "learn/models/encoder.h"
#include "learn/train/schedule.h"
#include "learn/train/step_tally.h"
#include "learn/train/training_run.h"

namespace squall {

/// One task's share of a step. Each task has a sample of its own, since they leave out different
/// edges.
struct TaskBatch {
  Batch batch;
  /// This rank's learnable rows that any rank's sample reads. A fused step finds them itself.
  AskedNodes updated_rows;
  SampleSize size;
  Breakdown breakdown;
};

using StepBatch = std::vector<TaskBatch>;

/// For the task with this `number`. `index` counts the run's steps from zero.
BatchRecipe recipe_for(const Task& task, int number, int64_t index);

/// Collective. Draws the targets of that task, or of its first `most_items`.
Batch aim_task(Group& group, const Task& task, const Schedule& schedule, int number, int64_t index,
               int64_t most_items = INT64_MAX);

/// Collective. Draws that task's targets and its sample, and fetches nothing.
Batch sample_task(Group& group, const Task& task, const Schedule& schedule, int number,
                  int64_t index);

/// Collective, on the prefetch group. Fills the pipeline's cache from samples of these tasks.
void fill_cache(TrainingRun& run, const Tasks& tasks, const Schedule& schedule);

/// Collective. Sets the rest of a part whose batch has been measured and fetched.
void complete(Group& group, const LoadedModel& model, TaskBatch& part);

struct Preparation {
  /// If it is the device, the batches have no more than their seeds.
  Drawer drawer = Drawer::kHost;
  /// Of each task.
  int64_t most_items = INT64_MAX;
};

/// Collective. It reads nothing that training changes, so it may run ahead on a group of its own.
StepBatch prepare_step(Group& group, const Tasks& tasks, const Schedule& schedule, int64_t index,
                       Preparation how = {});

/// Some of the nodes that this rank owns, with a gradient for the learnable row of each.
struct GradientsOfRows {
  Buffer<GlobalId> nodes;
  Rows rows;
};

/// A row that comes more than once gets one update, from the sum of its gradients in their order.
/// Unless rows `may_repeat`, there is one part.
void update_rows(TrainingRun& run, int type, std::vector<GradientsOfRows> parts, bool may_repeat,
                 double rate);

/// What the host knows of a step, without its loss. It takes any signal that has come.
StepTally tally_step(const TrainingRun& run, const StepBatch& batch);
/// Numbers a step's record. It fails if the loss is not finite.
StepRecord finish_record(StepRecord record, const Schedule& schedule, int64_t index);

struct TaskGradients {
  /// This rank's share of the loss.
  double loss;
  /// The gradients of the batch's `updated_rows`. The list is empty if the step does not train the
  /// task.
  std::vector<Rows> rows;
};

/// Collective, on the model's group. Adds to the model's dense gradients. `dropout` gives each
/// task's key.
std::vector<TaskGradients> compute_gradients(const Tasks& tasks, StepBatch& batch,
                                             const Phase& phase,
                                             const std::function<Key(size_t)>& dropout, Laps& laps);

/// Collective, on the model's group. A loss that is not finite fails before anything is updated.
StepRecord train_step(TrainingRun& run, const Tasks& tasks, const Schedule& schedule,
                      StepBatch batch, int64_t index, Laps& laps);

}  // namespace squall
