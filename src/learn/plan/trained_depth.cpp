#include "learn/plan/trained_depth.h"

#include "learn/plan/planning.h"

namespace squall {
namespace {

/// A relation that `train_etype` names counts also if this graph has no training edges in it.
std::vector<bool> decoded_types(const Plan& plan, const TaskPlan& task) {
  const Schema& schema = plan.manifest.schema;
  std::vector<bool> types = task.types_read(schema);
  if (!task.config.on_links()) return types;
  const auto add = [&](const Relation& relation) {
    types[relation.source_type] = types[relation.dest_type] = true;
  };
  for (const int r : task.train_relations) add(schema.relations[r]);
  for (const std::string& name : task.config.train_etype)
    add(schema.relations[schema.relation(name, "train_etype")]);
  // Outside training the graph may be another, in which a trained relation has only test edges.
  const bool knows_trained = plan.trains() || !task.config.train_etype.empty();
  if (knows_trained && task.decoder.has_relation_rows()) return types;
  // A dot product scores untrained relations too, and the embeddings must give the same scores.
  for (const int r : plan_relations(task.config.eval_etype, schema, "eval_etype")) {
    if (!schema.relations[r].splits.empty()) add(schema.relations[r]);
  }
  return types;
}

}  // namespace

bool trains_on_messages(const Plan& plan, const TaskPlan& task, int stage, int relation) {
  return task.train_fanouts[stage][relation] != 0 &&
         plan.manifest.schema.relations[relation].count() > 0;
}

Depths trained_depths(const Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  Depths all(schema.num_node_types());
  for (const TaskPlan& task : plan.tasks) {
    std::vector<bool> reached = decoded_types(plan, task);
    for (int depth = task.view.stages(); depth >= 0; --depth) {
      const std::vector<bool> outputs = reached;
      for (size_t type = 0; type < all.size(); ++type) {
        if (outputs[type]) all[type] = std::max(all[type].value_or(0), depth);
      }
      for (int r = 0; depth > 0 && r < schema.num_relations(); ++r) {
        const Relation& relation = schema.relations[r];
        if (outputs[relation.dest_type] && trains_on_messages(plan, task, depth - 1, r))
          reached[relation.source_type] = true;
      }
    }
  }
  return all;
}

std::vector<DepthGroup> group_by_depth(const Depths& depths, const View& view,
                                       const std::vector<bool>& types) {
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
