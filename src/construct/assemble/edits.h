// What GraphStorm's partition_graph.py and partition_graph_lp.py do to a graph before dividing it.
#pragma once

#include "construct/assemble/whole_graph.h"

namespace squall {

/// The edits that were asked for. Each member has the name of its command-line flag.
struct GraphEdits {
  enum class Task : uint8_t { kClassification, kRegression };

  std::string target_ntype, nlabel_field, target_etype, elabel_field;
  Task ntask_type = Task::kClassification, etask_type = Task::kClassification;
  bool generate_new_node_split = false, generate_new_edge_split = false, no_split = false;
  std::vector<std::string> target_etypes, retain_etypes;
  bool inductive_split = false, train_graph_only = false;
  std::optional<double> train_pct, val_pct;

  /// Whether shares are given without a flag that says what to split. They then split the type that
  /// other flags name, or the only one with labels or splits.
  bool has_lone_shares() const;

  /// Rejects flags that contradict each other or would have no effect.
  void check() const;

  /// Rejects a misspelt name before the graph is read. Reverses may yet be added to `relations`.
  /// The `columns` are those of all types.
  void check_names(const std::vector<std::string>& node_types, std::vector<std::string> relations,
                   const std::vector<std::string>& columns) const;
};

void edit_graph(Workspace& workspace, const GraphEdits& edits, int64_t seed, WholeGraph& graph);

}  // namespace squall
