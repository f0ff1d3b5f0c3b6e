#include "learn/plan/trained_depth.h"

#include "learn/plan/planning.h"

namespace squall {
namespace {

std::vector<bool> decoded_types(const Plan& plan, const TaskPlan& task) {
  const Schema& schema = plan.manifest.schema;
  if (!task.config.on_links()) return task.types_read(schema);
  std::vector<int> relations = task.train_relations;
  if (plan.trains()) return end_types(schema, relations);
  // This graph may be another, in which a trained relation has no training edges.
  for (const std::string& name : task.config.train_etype)
    relations.push_back(schema.relation(name, "train_etype"));
  for (int r = 0; task.config.train_etype.empty() && r < schema.num_relations(); ++r) {
    if (!schema.relations[r].splits.empty()) relations.push_back(r);
  }
  return end_types(schema, relations);
}

/// Whether a node's output from the stage depends on its own input. Attention always reads that.
bool reads_own_state(const ModelSpec& spec, const TaskPlan& task, int stage) {
  if (spec.encoder != EncoderKind::kRgcn || spec.layer_of(stage) < 0) return true;
  if (task.view.skip_last_self && stage + 1 == spec.stages()) return false;
  return spec.self_loop || (spec.residual && spec.width_after(stage + 1) == spec.hidden_size);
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
        if (outputs[type])
          all[type] =
              std::max(all[type].value_or(0), plan.model.is_light() ? task.view.stages() : depth);
      }
      if (depth == 0) break;
      if (!reads_own_state(plan.model, task, depth - 1)) reached.assign(reached.size(), false);
      for (int r = 0; r < schema.num_relations(); ++r) {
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
      group.types[type] =
          types[type] && depths[type] && std::min(depths[type].value_or(0), view.stages()) == depth;
    if (std::ranges::count(group.types, true) > 0) groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace squall
