#pragma once

#include "learn/infer/embedder.h"
#include "learn/infer/examples.h"

namespace squall {

/// What a model predicts for this rank's share of some nodes or edges.
struct Predictions {
  OwnExamples own;
  /// For each node type, a row for each of `own.nodes`.
  std::vector<RowView> embeddings;
  /// A row for each example: probabilities, or the values of a regression.
  Matrix values;
};

/// Collective. `items` are those of a batch that lie on this host.
Predictions predict_items(LoadedModel& model, const TaskPlan& task, const Embedder& embedder,
                          std::vector<Item> items, Labels labels);

}  // namespace squall
