// Embeddings and predictions under the user's ids, in GraphStorm's layout.
#pragma once

#include "engine/output/result_files.h"
#include "learn/infer/embedder.h"

namespace squall {

/// Collective. Writes what the plan asks for. Embeddings that `embedders` already holds are used
/// again. The caller must have claimed the folders, which change only once all results are ready.
/// `run` is the id of the training run, and is empty in inference.
void write_results(LoadedModel& model, Embedders& embedders, const std::string& run);

/// Fills in what is written of a decoder's `values`, which it may change.
void set_predictions(LoadedModel& model, const TaskPlan& task, const Matrix& values,
                     ResultRows& rows);

/// Collective.
ResultOrigin origin_of(const LoadedModel& model, const std::string& run);

}  // namespace squall
