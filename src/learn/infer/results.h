// Embeddings and predictions under the user's ids, in GraphStorm's layout.
#pragma once

#include "learn/infer/embedder.h"

namespace squall {

/// Collective. Writes what the job's config and command ask for. `earlier` is used if it is given
/// and can give what is needed.
void write_results(Job& job, Embedders& embedders);

}  // namespace squall
