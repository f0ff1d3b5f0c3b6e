// Plans the jobs that answer for the nodes or pairs that they are asked about.
#include <algorithm>

#include "base/text.h"
#include "learn/models/parameter_scope.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

bool takes_pairs(const TaskPlan& task, Asking asking) {
  return task.config.on_links() ||
         (asking == Asking::kPairs && !task.config.on_nodes() && task.predicts_labels());
}

/// On this graph, they may have no edges.
std::vector<int> trained_relations(const TaskPlan& task, const Schema& schema) {
  if (!task.config.on_links()) return {task.target};
  if (task.config.train_etype.empty()) return task.train_relations;
  std::vector<int> relations;
  for (const std::string& name : task.config.train_etype)
    relations.push_back(schema.relation(name, "train_etype"));
  return relations;
}

int trained_relation(const Plan& plan, Asking asking) {
  std::vector<int> relations;
  for (const TaskPlan& task : plan.tasks) {
    if (!takes_pairs(task, asking)) continue;
    for (const int r : trained_relations(task, plan.manifest.schema)) {
      if (std::ranges::count(relations, r) == 0) relations.push_back(r);
    }
  }
  if (relations.size() == 1) return relations.front();
  const Schema& schema = plan.manifest.schema;
  Words names;
  for (const int r : relations.empty() ? all_relations(schema) : relations)
    names.push_back(schema.relations[r].name);
  reject("relation is required, to choose one of {}", quote(join(names, " ")));
}

void check_names_of_hidden_splits(const Plan& plan) {
  Words known;
  for (const Relation& relation : plan.manifest.schema.relations) {
    for (const SplitInfo& split : relation.splits) {
      if (std::ranges::count(known, split.name) == 0) known.push_back(split.name);
    }
  }
  for (const std::string& name : plan.config.answer.hide_splits) {
    if (std::ranges::count(known, name) == 0)
      reject("hide_splits: no relation has the split {}. {}", quote(name),
             offer_names(name, known));
  }
}

}  // namespace

ScoredRelation Plan::scored_relation(const std::string& name, Asking asking) const {
  if (std::ranges::none_of(tasks,
                           [&](const TaskPlan& task) { return takes_pairs(task, asking); })) {
    reject("this model was not trained for link_prediction{}, so it cannot {}",
           asking == Asking::kPairs ? " or on the labels of edges" : "",
           asking == Asking::kPairs ? "score pairs" : "recommend");
  }
  const Schema& schema = manifest.schema;
  const int relation =
      name.empty() ? trained_relation(*this, asking) : schema.relation(name, "relation");
  std::string_view cause = "is not the relation whose labels the model has learned.";
  // A task that was trained on its links goes first, and last one that can merely score them.
  std::vector<int> trained, labelled, able;
  for (int index = 0; index < std::ssize(tasks); ++index) {
    const TaskPlan& task = tasks[index];
    if (!takes_pairs(task, asking)) continue;
    if (!task.config.on_links()) {
      if (task.target == relation) labelled.push_back(index);
    } else if (!task.unscorable[relation].empty()) {
      cause = task.unscorable[relation];
    } else {
      (std::ranges::count(trained_relations(task, schema), relation) > 0 ? trained : able)
          .push_back(index);
    }
  }
  const std::vector<int>& found = !trained.empty() ? trained : !labelled.empty() ? labelled : able;
  if (found.empty()) reject("relation: {} {}", quote(schema.relations[relation].name), cause);
  if (found.size() > 1) {
    reject(
        "relation: the tasks {} and {} both score {}, so it is not clear whose answers are meant",
        tasks[found[0]].task_id, tasks[found[1]].task_id, quote(schema.relations[relation].name));
  }
  return {found.front(), relation};
}

void plan_answers(Plan& plan) {
  JobConfig& config = plan.config;
  config.save_embed_path.clear();
  Words& hidden = config.answer.hide_splits;
  if (!hidden.empty()) hidden = split(join(hidden, ","), ",");
  check_names_of_hidden_splits(plan);
  plan.view.layerwise = plan.view.layerwise || config.command >= Command::kRecommend;
  if (config.command == Command::kServe) return config.save_prediction_path.clear();
  const int task = plan.asked_relation().task;
  plan.view.layerwise = plan.view.layerwise || plan.tasks[task].view.layerwise;
  if (config.answer.index.empty()) return;
  const DecoderKind kind = plan.tasks[task].decoder.kind;
  if (kind == DecoderKind::kRotatE || kind == DecoderKind::kTransEL1)
    reject("index is for dot_product, distmult and transe_l2. Leave it out, for an exact search.");
}

}  // namespace squall
