// Keeps what a job scores apart from what it learns from, as far as that takes the graph's data.
// What the manifest alone can tell is in plan/check_inputs.cpp.
#pragma once

#include "engine/sampling/split_overlap.h"
#include "learn/plan/plan.h"

namespace squall {

/// The node type or relation of a task on labels.
TypeIndex target_of(const TaskPlan& task);

/// Whether the item has any value in this column of labels.
bool is_labelled(const Graph& graph, TypeIndex type, int column, Graph::Place item);

/// Collective. Rejects splits that overlap, and gives the edges that the job must not see.
HiddenEdges hold_out(const Plan& plan, const Graph& graph, Group& group);

}  // namespace squall
