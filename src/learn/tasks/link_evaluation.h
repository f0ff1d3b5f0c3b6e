#pragma once

#include "learn/metrics/ranking.h"
#include "engine/sampling/items.h"
#include "learn/infer/embedder.h"

namespace squall {

/// Collective. The metrics over all the head's relations, and then perhaps NAME/RELATION for each.
Scores score_links(Job& job, const Head& head, Split split, const Embedder& embedder);

/// Collective. Ranks each end of each rank's `edges` among all nodes of its type, leaving out those
/// that would make an edge of the input. Only rank 0's tally grows.
void rank_among_all(Job& job, const Head& head, const Embedder& embedder, int relation,
                    std::span<const Item> edges, RankTally& tally);

/// One row of a column of hard negatives, without its padding.
Buffer<OriginalId> stored_negatives(const Array& column, int64_t row);

}  // namespace squall
