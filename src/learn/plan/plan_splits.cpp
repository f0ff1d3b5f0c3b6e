// Looks up a task's `mask_fields`. A name that the graph lacks would leave the job without
// validation or without a test, so it is taken to mean that only where nothing else can be meant.
#include "base/text.h"
#include "learn/plan/label_sets.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

/// The names of the splits on the task's targets.
Words splits_in_reach(const Schema& schema, const TaskConfig& task) {
  if (task.on_nodes()) return names_of(schema.node_types[find_target(schema, task)].splits);
  if (!task.on_links()) return names_of(schema.relations[find_target(schema, task)].splits);
  std::vector<bool> named(schema.num_relations());
  for (const std::string& name : task.train_etype)
    named[schema.relation(name, "train_etype")] = true;
  for (const std::string& name : task.eval_etype) named[schema.relation(name, "eval_etype")] = true;
  Words names;
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    if (!named[r] && !task.train_etype.empty() && !find_named(relation.splits, task.mask_fields[0]))
      continue;
    for (const SplitInfo& split : relation.splits) {
      if (std::ranges::count(names, split.name) == 0) names.push_back(split.name);
    }
  }
  return names;
}

/// Those of the `splits` that no task names, and that are not part of another whole set.
Words unclaimed(const Words& splits, std::span<const TaskConfig> all, const TaskConfig& task) {
  Words left = splits;
  const auto claim = [&](const Words& names) {
    for (const std::string& name : names) std::erase(left, name);
  };
  for (const TaskConfig& other : all) claim(other.mask_fields);
  claim(task.mask_fields);
  if (std::ranges::count(splits, task.mask_fields[0]) == 0) return left;
  for (const std::string& name : splits) {
    if (name != task.mask_fields[0] && lower_case(name).find("train") != std::string::npos)
      claim(split_set(splits, name));
  }
  return left;
}

}  // namespace

void plan_splits(const Plan& plan, std::span<const TaskConfig> all, TaskConfig& task) {
  Words& names = task.mask_fields;
  for (std::string& name : names) {
    name = std::string(trim(name));
    if (name.empty() || lower_case(name) == kNoSplit || lower_case(name) == "null") name = kNoSplit;
  }
  const Words splits = splits_in_reach(plan.manifest.schema, task),
              usual = TaskConfig().mask_fields;
  const auto is_absent = [&](size_t role) {
    return names[role] != kNoSplit && std::ranges::count(splits, names[role]) == 0;
  };
  for (const size_t role : {1, 2}) {
    const std::string found = split_set(splits, names[0])[role];
    if (is_absent(role) && names[role] == usual[role] && found != kNoSplit) names[role] = found;
  }
  // A graph for inference may have no splits at all. The training split has its own check.
  if (splits.empty() || !plan.config.evaluates()) return;
  if (plan.trains() ? is_absent(0) : plan.config.no_validation && names == usual) return;
  for (const size_t role : {1, 2}) {
    if (!is_absent(role) || (role == 1 && !plan.trains())) continue;
    const bool is_usual = names[role] == usual[role];
    if ((is_usual || !plan.trains()) && unclaimed(splits, all, task).empty()) continue;
    reject(
        "mask_fields: the targets have no split {} for {}. {} Or write {} in its place, to go "
        "without one.",
        quote(names[role]), role == 1 ? "validation" : "the test", offer_names(names[role], splits),
        kNoSplit);
  }
}

}  // namespace squall
