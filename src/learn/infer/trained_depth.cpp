#include "learn/infer/trained_depth.h"

namespace squall {
namespace {

/// A relation that `train_etype` names counts also if this graph has no training edges in it.
std::vector<bool> decoded_types(const Plan& plan, const TaskPlan& task) {
  const Schema& schema = plan.manifest.schema;
  if (!task.config.on_links()) return task.types_read(schema);
  std::vector<bool> types(schema.num_node_types());
  const auto add = [&](const Relation& relation) {
    types[relation.source_type] = types[relation.dest_type] = true;
  };
  for (const int r : task.train_relations) add(schema.relations[r]);
  for (const std::string& name : task.config.train_etype)
    add(schema.relations[schema.relation(name, "train_etype")]);
  // Those with splits may be scored, and the embeddings must then give the same scores.
  for (const Relation& relation : schema.relations) {
    if (!relation.splits.empty()) add(relation);
  }
  return types;
}

}  // namespace

std::vector<std::optional<int>> trained_depths(const Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  std::vector<std::optional<int>> all(schema.num_node_types());
  for (const TaskPlan& task : plan.tasks) {
    std::vector<bool> reached = decoded_types(plan, task);
    for (int depth = task.view.stages(); depth >= 0; --depth) {
      const std::vector<bool> outputs = reached;
      for (size_t type = 0; type < all.size(); ++type) {
        if (outputs[type]) all[type] = std::max(all[type].value_or(0), depth);
      }
      for (int r = 0; depth > 0 && r < schema.num_relations(); ++r) {
        const Relation& relation = schema.relations[r];
        if (outputs[relation.dest_type] && task.view.fanouts[depth - 1][r] != 0)
          reached[relation.source_type] = true;
      }
    }
  }
  return all;
}

std::vector<DepthGroup> group_by_depth(const Plan& plan, const View& view,
                                       const std::vector<bool>& types) {
  const std::vector<std::optional<int>> depths = trained_depths(plan);
  std::vector<DepthGroup> groups;
  for (int depth = 0; depth <= view.stages(); ++depth) {
    DepthGroup group{view, types};
    group.view.fanouts.resize(depth);
    for (size_t type = 0; type < types.size(); ++type)
      group.types[type] = types[type] && depths[type] == depth;
    if (std::ranges::count(group.types, true) > 0) groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace squall
