// Embeddings and predictions under the user's ids, in GraphStorm's layout.
#pragma once

#include "learn/infer/embedder.h"

namespace squall {

/// Collective. Writes what the plan asks for. Embeddings that `embedders` already holds are used
/// again.
void write_results(LoadedModel& model, Embedders& embedders);

}  // namespace squall
