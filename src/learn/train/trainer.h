#pragma once

#include "learn/tasks/task.h"

namespace squall {

/// Collective. Trains, evaluates and saves checkpoints. Returns the evaluation with the best
/// validation score, or without validation the last. If the job has results to write, its model
/// is left as it was at that point.
Evaluation train(Job& job, const Tasks& tasks);

}  // namespace squall
