#pragma once

#include <memory>
#include <span>

#include "models/decoders.h"
#include "train/embedder.h"

namespace squall {

/// One rank's share of a training batch.
struct Targets {
  /// The nodes whose embeddings the loss needs, and who computes them.
  NodeSet nodes;
  Holder holder = Holder::kSelf;
  /// The size of the whole batch.
  int64_t count = 0;
  Buffer<LocalId> labels;
  std::vector<Links> links;
  ExcludedEdges excluded;
};

/// What the training loop needs to know about what is being learned.
class Task {
 public:
  virtual ~Task() = default;

  /// The training items have the ordinals from zero up to this.
  virtual int64_t train_count() const = 0;

  /// Collective, on the prefetch thread. `ordinals` are the whole batch's.
  virtual Targets targets(Group& group, std::span<const int64_t> ordinals, Key key) const = 0;

  virtual Loss loss(const Targets& targets, const std::vector<RowView>& embeddings) const = 0;

  /// By node type: whether evaluation needs its embeddings.
  virtual std::vector<bool> evaluated_types() const = 0;

  /// Collective. For each of the plan's metrics, the sum over this rank's items in the split.
  virtual std::vector<double> sum_metrics(std::string_view split,
                                          const Embedder& embedder) const = 0;
};

std::unique_ptr<Task> make_node_task(Job& job);
std::unique_ptr<Task> make_link_task(Job& job);

/// Collective. Scores the test split, and in training the validation split, where they exist.
Evaluation evaluate(Job& job, const Task& task, const Embedder& embedder);

/// Collective. The embedder that the config asks for in evaluation.
Embedder evaluation_embedder(Job& job, const Task& task);

}  // namespace squall
