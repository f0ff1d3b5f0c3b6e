#pragma once

#include "engine/sampling/items.h"
#include "learn/metrics/ranking.h"
#include "learn/retrieval/scored_link.h"

namespace squall {

/// Collective. Makes the list of each source that has an edge in the split, and adds this rank's
/// share of them to the tally. The embedder must hold both ends of the relation.
void judge_lists(const ScoredLink& link, Split split, const Embedder& embedder, RankTally& tally);

}  // namespace squall
