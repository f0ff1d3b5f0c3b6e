#pragma once

#include "engine/kernels/pairing.h"
#include "learn/infer/embedder.h"

namespace squall {

/// One relation, with the task whose decoder scores it.
struct ScoredLink {
  /// Rejects a relation whose scores would come from weights that were never trained.
  static ScoredLink checked(LoadedModel& model, ScoredRelation scored);

  const Relation& info() const { return model.graph.schema().relations[relation]; }
  /// By node type: whether the relation starts or ends there.
  std::vector<bool> ends() const;
  Pairing pairing() const;

  /// These three are for a task on links. A pair's score is the `margin` plus the `ordered_score`
  /// of its source's query and its destination.
  Matrix queries(const RowView& sources) const;
  float margin() const;
  /// Pair i is row i of both.
  std::vector<float> score(const RowView& sources, const RowView& dests) const;
  /// For a task on the labels of edges: a row of probabilities, or of values, for each pair.
  Matrix predict(const RowView& sources, const RowView& dests) const;

  LoadedModel& model;
  const TaskPlan& task;
  int relation;
};

/// Fails if scores of these embeddings could be infinite or NaN.
void require_scorable(std::span<const float> values);

/// Collective. A row for each of the `nodes`, which may repeat.
RowView embed_each(const Graph& graph, const Embedder& embedder, int type,
                   std::span<const GlobalId> nodes);

}  // namespace squall
