#pragma once

#include "learn/tasks/task.h"
#include "learn/train/training_run.h"

namespace squall {

/// Collective. Trains, evaluates and saves checkpoints. Returns the evaluation with the best
/// validation score, or without validation the last. If the job has results to write, the model
/// is left as it was at that point.
Evaluation train(TrainingRun& run, const Tasks& tasks, MetricsFile& metrics);

}  // namespace squall
