// Plans the jobs that answer for the nodes or pairs that they are asked about.
#include <algorithm>

#include "base/text.h"
#include "learn/models/parameter_scope.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

bool takes_pairs(const TaskPlan& task, Scoring scoring) {
  return task.config.on_links() ||
         (scoring == Scoring::kPairs && !task.config.on_nodes() && task.predicts_labels());
}

int trained_relation(const Plan& plan, Scoring scoring) {
  std::vector<int> relations;
  for (const TaskPlan& task : plan.tasks) {
    if (!takes_pairs(task, scoring)) continue;
    for (const int r : task.config.on_links() ? task.train_relations : std::vector{task.target}) {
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

void check_hidden_splits(const Plan& plan) {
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

ScoredRelation Plan::scored_relation(const std::string& name, Scoring scoring) const {
  if (std::ranges::none_of(tasks,
                           [&](const TaskPlan& task) { return takes_pairs(task, scoring); })) {
    reject("this model was not trained for link_prediction{}, so it cannot {}",
           scoring == Scoring::kPairs ? " or on the labels of edges" : "",
           scoring == Scoring::kPairs ? "score pairs" : "recommend");
  }
  const Schema& schema = manifest.schema;
  const int relation =
      name.empty() ? trained_relation(*this, scoring) : schema.relation(name, "relation");
  std::string_view cause = "is not the relation whose labels the model has learned.";
  // A task that was trained on the relation goes before one that can merely score it.
  std::vector<int> trained, able;
  for (int index = 0; index < std::ssize(tasks); ++index) {
    const TaskPlan& task = tasks[index];
    if (!takes_pairs(task, scoring)) continue;
    if (!task.config.on_links()) {
      if (task.target == relation) trained.push_back(index);
    } else if (!task.unscorable[relation].empty()) {
      cause = task.unscorable[relation];
    } else {
      (std::ranges::count(task.train_relations, relation) > 0 ? trained : able).push_back(index);
    }
  }
  const std::vector<int>& found = trained.empty() ? able : trained;
  if (found.empty()) reject("relation: {} {}", quote(schema.relations[relation].name), cause);
  if (found.size() > 1) {
    reject(
        "relation: the tasks {} and {} both score {}. Give a --cf with only the one that is meant.",
        tasks[found[0]].task_id, tasks[found[1]].task_id, quote(schema.relations[relation].name));
  }
  return {found.front(), relation};
}

void plan_answers(Plan& plan) {
  JobConfig& config = plan.config;
  config.save_embed_path.clear();
  Words& hidden = config.answer.hide_splits;
  if (!hidden.empty()) hidden = split(join(hidden, ","), ",");
  check_hidden_splits(plan);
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
