// Training reaches the last layer only for the node types that a decoder reads. For the others, the
// later layers keep the weights that were drawn at the start. So each type is embedded by as many
// stages as were trained for it.
#pragma once

#include "learn/plan/plan.h"

namespace squall {

/// Whether any message on the relation enters the stage when the task is trained.
bool trains_on_messages(const Plan& plan, const TaskPlan& task, int stage, int relation);

/// By node type: how many stages were trained for it. Zero stands for the input layer alone, and
/// nothing for a type that training never reaches.
using Depths = std::vector<std::optional<int>>;

/// What training by this plan reaches. A restored checkpoint may know better.
Depths trained_depths(const Plan& plan);

struct DepthGroup {
  View view;
  /// By node type: whether it is in the group.
  std::vector<bool> types;
};

/// Groups those of the `types` that training reaches, and cuts the `view` short for each group.
/// The deepest group comes last, so that predictions can use what was computed for it.
std::vector<DepthGroup> group_by_depth(const Depths& depths, const View& view,
                                       const std::vector<bool>& types);

}  // namespace squall
