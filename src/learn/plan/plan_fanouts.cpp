// Which neighbours a job samples, and which it can never reach.
#include "base/text.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

/// `name` is "src/rel/dst", or "rel" for every relation of that name. Any part may hold a slash.
std::vector<int> relations_called(const std::string& name, const Schema& schema,
                                  std::string_view option) {
  std::vector<int> by_middle;
  Words known;
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    for (const std::string* spelling : {&relation.name, &relation.input_name}) {
      const Words parts = split(*spelling, ",");
      if (join(parts, "/") == name) return {r};
      if (parts.size() == 3 && parts[1] == name) by_middle.push_back(r);
    }
    known.push_back(replace_all(relation.name, ",", "/"));
  }
  if (by_middle.empty())
    reject("{}: the graph has no relation {}. {}", option, quote(name), offer_names(name, known));
  return by_middle;
}

/// By stage.
Fanouts plan_fanouts(const Plan& plan, const Words& words, std::string_view option,
                     int64_t for_construction) {
  constexpr int64_t kUnset = -2;
  const Schema& schema = plan.manifest.schema;
  Fanouts fanouts;
  if (plan.model.layers == 0) return fanouts;
  for (const auto& [count, by_relation] : parse_fanout(words, plan.model.layers, option)) {
    auto& counts =
        fanouts.emplace_back(schema.num_relations(), by_relation.empty() ? count : kUnset);
    for (const auto& [name, own] : by_relation) {
      for (const int r : relations_called(name, schema, option)) {
        if (counts[r] != kUnset && counts[r] != own)
          reject("{}: one layer names {} twice", option, quote(schema.relations[r].name));
        counts[r] = own;
      }
    }
    if (const auto unset = std::ranges::find(counts, kUnset); unset != counts.end()) {
      reject("{}: layer {} leaves out {}. List every relation; 0 takes no neighbours.", option,
             fanouts.size(),
             quote(replace_all(schema.relations[unset - counts.begin()].name, ",", "/")));
    }
  }
  if (plan.model.constructing.empty()) return fanouts;
  fanouts.emplace(fanouts.begin(), schema.num_relations(), 0);
  for (const int relation : plan.model.constructing) fanouts.front()[relation] = for_construction;
  return fanouts;
}

/// The node types from which a path leads to `target`, along the relations or also against them.
std::vector<bool> types_reaching(const Schema& schema, int target, bool both_ways) {
  std::vector<bool> reaches(schema.num_node_types());
  reaches[target] = true;
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Relation& relation : schema.relations) {
      const bool from = reaches[relation.source_type], to = reaches[relation.dest_type];
      if (relation.count() == 0 || from == to || (from && !both_ways)) continue;
      reaches[relation.source_type] = reaches[relation.dest_type] = grew = true;
    }
  }
  return reaches;
}

}  // namespace

Fanouts plan_training_fanouts(const Plan& plan) {
  return plan_fanouts(plan, plan.config.fanout, "fanout", plan.config.construct_feat_fanout);
}

View plan_view(const Plan& plan) {
  const JobConfig& config = plan.config;
  const bool layerwise = !config.use_mini_batch_infer.value_or(!config.on_links());
  View view{plan_fanouts(plan, config.eval_fanout, "eval_fanout",
                         layerwise ? kAllNeighbours : config.construct_feat_fanout),
            layerwise};
  // The weights of a relation that training never samples stay as they were drawn.
  const Fanouts trained = plan_training_fanouts(plan);
  for (size_t stage = 0; stage < trained.size(); ++stage) {
    for (size_t r = 0; r < trained[stage].size(); ++r) {
      if (trained[stage][r] == 0) view.fanouts[stage][r] = 0;
    }
  }
  return view;
}

View shared_view(const Plan& plan) {
  View view = plan.view;
  for (int r = 0; r < plan.manifest.schema.num_relations(); ++r) {
    const auto uses = [r](const TaskPlan& task) { return passes_messages(task.view.fanouts, r); };
    if (std::ranges::any_of(plan.tasks, uses)) continue;
    for (std::vector<int64_t>& counts : view.fanouts) counts[r] = 0;
  }
  return view;
}

void warn_of_unreachable_types(Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  if (plan.model.layers == 0) return;
  std::vector<bool> is_target(schema.num_node_types());
  for (const TaskPlan& task : plan.tasks) {
    const std::vector<bool> read = task.types_read(schema);
    for (size_t type = 0; type < read.size(); ++type)
      is_target[type] = is_target[type] || read[type];
  }
  for (int target = 0; target < schema.num_node_types(); ++target) {
    if (!is_target[target]) continue;
    const std::vector<bool> now = types_reaching(schema, target, false),
                            with_reverses = types_reaching(schema, target, true);
    Words cut_off;
    for (size_t type = 0; type < now.size(); ++type) {
      if (with_reverses[type] && !now[type]) cut_off.push_back(schema.node_types[type].name);
    }
    if (cut_off.empty()) continue;
    plan.warnings.push_back(fmt::format(
        "messages follow the edges' direction, so none can reach {} from {}. Construct the graph "
        "with --add-reverse-edges to let the model use those nodes.",
        quote(schema.node_types[target].name), quote(join(cut_off, ", "))));
    return;
  }
}

}  // namespace squall
