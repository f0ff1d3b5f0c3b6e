// A run's tasks and batches, as a fused step takes them.
#pragma once

#include "learn/fused/step.h"
#include "learn/train/step.h"

namespace squall {

std::vector<fused::TaskForm> task_forms(const Tasks& tasks);
fused::UpdateRule update_rule(const JobConfig& config);
/// It points into the batch. `dropout` gives each task's key.
fused::StepInput step_input(const StepBatch& batch, const std::function<Key(size_t)>& dropout);

/// The node types whose learnable rows stay on the host.
std::vector<int> types_on_host(const LoadedModel& model);
/// For one of those, after the step has finished. There is a part for each task.
std::vector<GradientsOfRows> host_gradients(const fused::Step& step, const StepBatch& batch,
                                            int type);

}  // namespace squall
