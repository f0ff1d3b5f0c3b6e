#pragma once

#include "learn/train/schedule.h"

namespace squall {

/// Collective. Moves a job that has a device onto it, and fails unless step `index` has the same
/// loss and gradients there as with the reference kernels on the CPU. Nothing is updated.
void move_and_check(Job& job, const Tasks& tasks, const Schedule& schedule, int64_t index);

}  // namespace squall
