// What is computed once, as a model is loaded: the embeddings of all stored nodes, by the same
// layer-by-layer inference as `infer`'s, and their states after the first stage. Those spare a
// request with new edges the widest round of sampling.
#pragma once

#include <list>

#include "learn/infer/stages.h"

namespace squall {

/// The view by which `embed` gives a type's embeddings, unless training never reached the type.
std::optional<View> embedding_view(const LoadedModel& model, int type);

/// By node type: whether the task's answers read their embeddings.
std::vector<bool> types_answered(const LoadedModel& model, const TaskPlan& task);

class StoredStates {
 public:
  /// Rejects tables that do not fit in memory.
  explicit StoredStates(LoadedModel& model);

  /// The view must be a task's, or a type's `embedding_view`.
  const OwnedRows& last(const View& view) const;
  /// Null if the view's first stage is not kept.
  const OwnedRows* first(const View& view) const;

  int64_t bytes() const;

 private:
  struct Table {
    View view;
    std::vector<bool> types;
    std::unique_ptr<StageStates> states;
  };

  View normal_form(View view) const;
  std::optional<View> first_stage_of(const View& view) const;
  const Table* find(const View& view) const;
  void want(const View& view, const std::vector<bool>& types);
  void check_room() const;
  void compute(Table& table);

  LoadedModel& model_;
  /// One that another starts from comes before it.
  std::list<Table> tables_;
};

}  // namespace squall
