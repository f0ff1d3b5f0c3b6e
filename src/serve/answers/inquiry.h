#pragma once

#include "learn/model/loaded_model.h"
#include "serve/answers/node_names.h"

namespace squall {

/// A query whose names and ids have been looked up.
struct Inquiry {
  Ask ask;
  /// It is null for embeddings.
  const TaskPlan* task = nullptr;
  /// Exactly one of these is set.
  std::optional<int> node_type, relation;
  /// The nodes or the sources, and the pairs' destinations if there are pairs.
  Buffer<GlobalId> nodes, dests;

  struct Lists {
    int64_t length = 0;
    bool include_seen = false, exclude_self = false, stored_candidates = false;
    bool operator==(const Lists&) const = default;
  } lists;

  /// Whether one inquiry for the items of both gives the answers of each.
  bool can_join(const Inquiry& other) const {
    return ask == other.ask && task == other.task && node_type == other.node_type &&
           relation == other.relation && lists == other.lists;
  }
};

/// Refuses what the model cannot answer.
Inquiry look_up(const Query& query, LoadedModel& model, const NodeNames& names,
                const Overlay& overlay);

/// The task of this `kind` that predicts for the node type.
const TaskPlan& task_of_kind(const Plan& plan, int type, const std::string& kind);

}  // namespace squall
