#pragma once

#include "engine/sampling/items.h"
#include "learn/infer/embedder.h"
#include "learn/metrics/ranking.h"

namespace squall {

/// Collective. The metrics over all the task's relations, and then perhaps NAME/RELATION for each.
Scores score_links(LoadedModel& model, const TaskPlan& task, Split split, const Embedder& embedder);

/// Collective. Ranks each end of each rank's `edges` among all nodes of its type, leaving out those
/// that would make an edge of the input. Only rank 0's tally grows.
void rank_among_all(LoadedModel& model, const TaskPlan& task, const Embedder& embedder,
                    int relation, std::span<const Item> edges, RankTally& tally);

}  // namespace squall
