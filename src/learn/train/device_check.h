#pragma once

#include "learn/train/schedule.h"
#include "learn/train/training_run.h"

namespace squall {

/// Collective. Moves a run that has a device onto it, and fails unless step `index` has the same
/// loss and gradients there as with the reference kernels on the CPU. Nothing is updated.
void move_and_check(TrainingRun& run, const Tasks& tasks, const Schedule& schedule, int64_t index);

}  // namespace squall
