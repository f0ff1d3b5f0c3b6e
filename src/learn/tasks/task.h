#pragma once

#include <memory>
#include <span>

#include "engine/sampling/targets.h"
#include "learn/infer/embedder.h"
#include "learn/models/decoders.h"

namespace squall {

/// What the training loop needs to know about one task.
class Task {
 public:
  Task(LoadedModel& model, const TaskPlan& plan) : model(model), plan(plan) {}
  virtual ~Task() = default;

  /// The training items of each type. Their ordinals run from zero, type after type.
  virtual std::vector<int64_t> train_counts() const = 0;

  /// Collective, on the prefetch thread. `ordinals` are the whole batch's.
  virtual Targets targets(Group& group, std::span<const int64_t> ordinals, Key key) const = 0;

  virtual Loss loss(const Targets& targets, const std::vector<RowView>& embeddings,
                    Key dropout) const = 0;

  /// Collective.
  virtual Scores score(Split split, const Embedder& embedder) const = 0;

  LoadedModel& model;
  const TaskPlan& plan;
};

using Tasks = std::vector<std::unique_ptr<Task>>;

std::unique_ptr<Task> make_label_task(LoadedModel& model, const TaskPlan& plan);
std::unique_ptr<Task> make_link_task(LoadedModel& model, const TaskPlan& plan);
/// One side of GLEM. Its ordinals run on past the training items: see `TaughtOrdinals`.
std::unique_ptr<Task> make_glem_task(LoadedModel& model, const TaskPlan& plan);

/// Where the ordinals start that stand for nodes whose labels the other side of GLEM gives: first
/// the training items again, and then all nodes of their type.
struct TaughtOrdinals {
  explicit TaughtOrdinals(int64_t train_count) : training(train_count), all(2 * train_count) {}

  int64_t training, all;
};

/// Collective. The labels that a task gives the `taught` nodes of its batch.
Matrix teach(const Task& task, Batch& batch);

/// Collective.
Tasks make_tasks(LoadedModel& model);

/// Collective. Scores the test split, and in training the validation split, where they exist.
Evaluation evaluate(LoadedModel& model, const Tasks& tasks, Embedders& embedders);

}  // namespace squall
