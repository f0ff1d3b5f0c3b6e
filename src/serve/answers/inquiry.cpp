#include "serve/answers/inquiry.h"

#include "base/text.h"
#include "learn/retrieval/scored_link.h"
#include "serve/answers/stored_states.h"

namespace squall {
namespace {

std::string kind_of(const TaskPlan& task) {
  return task_kind_names()[static_cast<size_t>(task.config.task)];
}

[[noreturn]] void reject_without_labels(const Plan& plan, const Query& query) {
  Words known;
  for (const TaskPlan& task : plan.tasks) {
    if (!task.predicts_labels()) continue;
    known.push_back(fmt::format("{} for {}{}", task.config.on_nodes() ? "'ids'" : "'pairs'",
                                quote(task.target_type(plan.manifest.schema).input_name),
                                task.task_id.empty() ? "" : " in the task " + task.task_id));
  }
  if (known.empty())
    reject("this model predicts no labels. Ask /embed or, for links, /score or /recommend.");
  reject("this model has no prediction for {}{}{}. It takes {}.", query.dests ? "pairs" : "nodes",
         query.type.empty() ? "" : " of " + quote(query.type),
         query.task.empty() ? "" : " in the task " + quote(query.task), join(known, ", or "));
}

const TaskPlan& predicting_task(const Plan& plan, const Query& query) {
  const Schema& schema = plan.manifest.schema;
  std::optional<int> target;
  if (!query.type.empty())
    target = query.dests ? named_relation(schema, query.type) : named_node_type(schema, query.type);
  std::vector<const TaskPlan*> fitting;
  Words names;
  for (const TaskPlan& task : plan.tasks) {
    if (!task.predicts_labels() || task.config.on_nodes() == query.dests.has_value() ||
        task.target != target.value_or(task.target) ||
        !(query.task.empty() || query.task == task.task_id))
      continue;
    fitting.push_back(&task);
    names.push_back(task.task_id.empty() ? task.target_type(schema).name : task.task_id);
  }
  if (fitting.empty()) reject_without_labels(plan, query);
  if (fitting.size() > 1)
    reject("{} is required, to choose one of {}", plan.is_multi_task() ? "task" : "node_type",
           join(names, ", "));
  return *fitting.front();
}

/// Sets the task and the type, and returns how many numbers the answer has for each item.
int64_t choose_subject(const Query& query, LoadedModel& model, Inquiry& inquiry) {
  const Plan& plan = model.plan;
  if (query.ask == Ask::kPredict) {
    inquiry.task = &predicting_task(plan, query);
    (query.dests ? inquiry.relation : inquiry.node_type) = inquiry.task->target;
    return inquiry.task->decoder.outputs;
  }
  if (query.ask == Ask::kEmbed) {
    const int type = inquiry.node_type.emplace(named_node_type(plan.manifest.schema, query.type));
    if (const std::optional<View> view = embedding_view(model, type))
      return plan.model.width_after(view->stages());
    reject("{} has no embeddings, since training never reaches that type",
           quote(plan.manifest.schema.node_types[type].name));
  }
  if (std::ranges::none_of(plan.tasks, [](const TaskPlan& task) { return task.config.on_links(); }))
    reject("this model was not trained for link_prediction. For labels, ask /predict.");
  const ScoredLink link =
      ScoredLink::checked(model, plan.scored_relation(query.type, Asking::kLinks));
  inquiry.task = &link.task;
  inquiry.relation = link.relation;
  if (query.ask == Ask::kScore) return 1;
  inquiry.lists = {query.top_k, query.include_seen, query.exclude_self, query.stored_candidates};
  return 2 * query.top_k;
}

}  // namespace

Inquiry look_up(const Query& query, LoadedModel& model, const NodeNames& names,
                const Overlay& overlay) {
  Inquiry inquiry{query.ask};
  limit_numbers(choose_subject(query, model, inquiry) * std::ssize(query.ids), "the answer");
  if (inquiry.node_type) inquiry.nodes = names.find_all(overlay, *inquiry.node_type, query.ids);
  if (!inquiry.relation) return inquiry;
  const Relation& relation = model.graph.schema().relations[*inquiry.relation];
  inquiry.nodes = names.find_all(overlay, relation.source_type, query.ids);
  if (query.dests) inquiry.dests = names.find_all(overlay, relation.dest_type, *query.dests);
  return inquiry;
}

const TaskPlan& task_of_kind(const Plan& plan, int type, const std::string& kind) {
  const auto fits = [&](const TaskPlan& task) {
    return task.predicts_labels() && kind_of(task) == kind && task.target == type;
  };
  const std::string name = quote(plan.manifest.schema.node_types[type].input_name);
  const auto count = std::ranges::count_if(plan.tasks, fits);
  if (count == 0) refuse(Fault::kWrongTask, "this model was not trained for {} of {}", kind, name);
  if (count > 1)
    refuse(Fault::kWrongTask,
           "this model has {} tasks of {} for {}. Ask /predict, which takes a task's name.", count,
           kind, name);
  return *std::ranges::find_if(plan.tasks, fits);
}

}  // namespace squall
