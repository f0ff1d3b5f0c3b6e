// Embeddings and predictions under the user's ids, in GraphStorm's layout.
#pragma once

#include "learn/infer/embedder.h"

namespace squall {

/// Collective. Writes what the plan asks for. Embeddings that `embedders` already holds are used
/// again. The caller must have claimed the folders, which change only once all results are ready.
/// `run` is the id of the training run, and is empty in inference.
void write_results(LoadedModel& model, Embedders& embedders, const std::string& run);

}  // namespace squall
