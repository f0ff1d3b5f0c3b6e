#include "learn/model/held_out.h"

#include <cmath>

namespace squall {
namespace {

/// Whether training on `other`'s labels teaches the model `task`'s.
bool shares_labels(const TaskPlan& task, const TaskPlan& other, const Schema& schema) {
  if (other.config.on_links() || !other.label_column || target_of(task) != target_of(other))
    return false;
  const ItemType& type = task.target_type(schema);
  return gives_away(type, type.columns[other.label_column.value_or(0)], type,
                    type.columns[task.label_column.value_or(0)].name);
}

void check_overlaps(const Plan& plan, const TaskPlan& task, const Graph& graph, Group& group) {
  std::vector<TypeIndex> types;
  for (const int relation : task.eval_relations) types.push_back(TypeIndex::edges(relation));
  Words training = {task.mask(Split::kTrain)};
  if (!task.config.on_links()) {
    types.push_back(target_of(task));
    for (const TaskPlan& other : plan.tasks) {
      if (&other != &task && shares_labels(task, other, graph.schema()))
        training.push_back(other.mask(Split::kTrain));
    }
  }
  const std::string &validation = task.mask(Split::kValidation), &test = task.mask(Split::kTest);
  for (const TypeIndex type : types) {
    for (const std::string& split : training) {
      require_apart(graph, group, type, split, test);
      if (plan.trains()) require_apart(graph, group, type, split, validation);
    }
    require_apart(graph, group, type, validation, test);
  }
}

}  // namespace

TypeIndex target_of(const TaskPlan& task) { return {!task.config.on_nodes(), task.target}; }

bool is_labelled(const Graph& graph, TypeIndex type, int column, Graph::Place item) {
  const ColumnRole role = type.in(graph.schema()).columns[column].role;
  const StoredArray& labels = type.in(graph.partitions()[item.partition]).columns[column];
  if (role != ColumnRole::kClassLabel && role != ColumnRole::kRegressionLabel) return true;
  for (int64_t i = item.row * labels.width; i < (item.row + 1) * labels.width; ++i) {
    if (role == ColumnRole::kClassLabel ? labels.at<int32_t>(i) != kNoClass
                                        : !std::isnan(labels.at<float>(i))) {
      return true;
    }
  }
  return false;
}

HiddenEdges hold_out(const Plan& plan, const Graph& graph, Group& group) {
  const bool guards = !plan.config.allow_leaks;
  Hiding hiding{.twins = plan.twins, .discovers = guards};
  for (const std::vector<int>& columns : plan.model.edge_features)
    hiding.shows_features.push_back(plan.model.layers > 0 && !columns.empty());
  for (const TaskPlan& task : plan.tasks) {
    if (guards && task.is_scored()) check_overlaps(plan, task, graph, group);
    const Words& splits = task.config.mask_fields;
    if (task.config.on_links()) {
      // Inference that evaluates nothing has nothing to hold out, and uses every edge.
      if (!plan.trains() && !task.is_scored()) continue;
      std::ranges::move(held_out_links(graph.schema(), splits),
                        std::back_inserter(hiding.held_out));
    } else if (!task.config.on_nodes() && guards && plan.config.command != Command::kEmbed) {
      hiding.held_out.push_back({task.target, splits, false});
    }
  }
  for (const std::string& split : plan.config.answer.hide_splits)
    std::ranges::move(held_out_links(graph.schema(), {"", split, split}),
                      std::back_inserter(hiding.held_out));
  return {graph, group, hiding};
}

}  // namespace squall
