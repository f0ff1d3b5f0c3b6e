#pragma once

#include "engine/sampling/items.h"
#include "learn/infer/embedder.h"
#include "learn/metrics/ranking.h"

namespace squall {

/// Collective. The metrics over all the task's relations, and then perhaps NAME/RELATION for each.
Scores score_links(LoadedModel& model, const TaskPlan& task, Split split, const Embedder& embedder);

}  // namespace squall
