// One training step, in two halves: what can be done ahead, and what needs the current model.
#pragma once

#include "train/task.h"

namespace squall {

struct Batch {
  Targets targets;
  /// Carries embeddings from the ranks that compute them to those that need them.
  Route target_route;
  Wanted seeds;
  Sample sample;
  std::vector<RowView> features;
  /// Carries the sample's learnable rows.
  Route row_route;
  Wanted updated_rows;
};

int64_t steps_in_epoch(const Job& job, const Task& task);

/// Collective, on the prefetch group. `index` counts the run's steps from zero.
Batch prepare_batch(const Job& job, const Task& task, int64_t index);

/// Collective, on the training group. A loss that is not finite fails before anything is updated.
StepRecord train_step(Job& job, const Task& task, Batch batch, int64_t index);

}  // namespace squall
