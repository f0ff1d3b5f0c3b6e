#include "serve/answers/description.h"

#include "serve/answers/overlay.h"

namespace squall {
namespace {

Reply describe_task(const LoadedModel& model, const TaskPlan& task) {
  const Schema& schema = model.graph.schema();
  Reply reply = {{"kind", task_kind_names()[static_cast<size_t>(task.config.task)]}};
  if (!task.task_id.empty()) reply["task"] = task.task_id;
  for (const int relation : task.train_relations)
    reply["relations"].push_back(schema.relations[relation].input_name);
  if (task.config.on_links()) return reply;
  reply[task.config.on_nodes() ? "node_type" : "relation"] = task.target_type(schema).input_name;
  const auto names = model.class_names.find(task.decoder.scope());
  if (names != model.class_names.end() && !names->second.empty())
    reply["class_names"] = names->second;
  return reply;
}

}  // namespace

Reply describe_served(const LoadedModel& model, const RawInputs& raw) {
  const Schema& schema = model.graph.schema();
  const ServeConfig& limits = model.config.answer.serve;
  Reply reply = {{"checkpoint", model.config.restore_model_path.string()},
                 {"graph", model.config.part_config.string()},
                 {"graph_identity", model.plan.manifest.identity},
                 {"max_ids", limits.max_ids}};
  for (const TaskPlan& task : model.plan.tasks) {
    if (task.predicts_labels() || task.config.on_links())
      reply["tasks"].push_back(describe_task(model, task));
  }
  const auto describe = [&](const ItemType& type) {
    return Reply{{"count", type.count()}, {"features", raw.columns_read(type)}};
  };
  for (const NodeType& type : schema.node_types)
    reply["node_types"][type.input_name] = describe(type);
  for (int r = 0; r < schema.num_relations(); ++r) {
    if (!is_added_reverse(schema, r))
      reply["relations"][schema.relations[r].input_name] = describe(schema.relations[r]);
  }
  return reply;
}

}  // namespace squall
