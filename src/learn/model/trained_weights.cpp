#include "learn/model/trained_weights.h"

#include "base/text.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/checkpoint/stored_settings.h"
#include "learn/plan/saved_plan.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// By stage: those on which no task passes messages in training.
std::vector<Words> unused_relations(const Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  std::vector<Words> names(plan.model.stages());
  for (int stage = 0; stage < std::ssize(names); ++stage) {
    for (int r = 0; r < schema.num_relations(); ++r) {
      const auto uses = [&](const TaskPlan& task) {
        return trains_on_messages(plan, task, stage, r);
      };
      if (std::ranges::none_of(plan.tasks, uses)) names[stage].push_back(schema.relations[r].name);
    }
  }
  return names;
}

Json describe_depths(const Plan& plan) {
  const Depths depths = trained_depths(plan);
  Json json = Json::object();
  for (size_t type = 0; type < depths.size(); ++type) {
    if (const std::optional<int> depth = depths[type])
      json[plan.manifest.schema.node_types[type].name] = *depth;
  }
  return json;
}

/// Without a saved config that Squall can run, the job's own is taken at its word.
Json saved_depths(const fs::path& checkpoint, const Plan& plan) {
  const fs::path file = find_run_record(checkpoint, kRunConfigFile);
  if (file.empty()) return describe_depths(plan);
  try {
    return describe_depths(make_saved_plan(file, plan));
  } catch (const InputError&) {
    return describe_depths(plan);
  }
}

}  // namespace

Json describe_trained_weights(const Plan& plan) {
  return {{"unused_by_stage", unused_relations(plan)}, {"trained_stages", describe_depths(plan)}};
}

Depths restored_depths(const Json& subject, const fs::path& folder, const Plan& plan,
                       Group& group) {
  const Json by_name =
      subject.contains("trained_stages")
          ? subject.at("trained_stages")
          : Json::parse(group.broadcast(
                "trained stages", group.rank() == 0 ? saved_depths(folder, plan).dump() : ""));
  const Schema& schema = plan.manifest.schema;
  Depths depths(schema.num_node_types());
  for (const auto& item : by_name.items()) {
    const Json& stages = item.value();
    if (!stages.is_number_integer() || stages < 0 || stages > plan.model.stages()) {
      reject(
          "the checkpoint {} holds another model: it trained {} stages for {}, and this one has {}",
          plan.config.restore_model_path.string(), stages.dump(), quote(item.key()),
          plan.model.stages());
    }
    if (const auto type = find_named(schema.node_types, item.key()))
      depths[*type] = stages.get<int>();
  }
  return depths;
}

void check_relations_are_trained(const RunState& stored, const Plan& plan, const fs::path& folder) {
  if (!stored.subject.contains("unused_by_stage")) return;
  const Schema& schema = plan.manifest.schema;
  const Json& unused = stored.subject.at("unused_by_stage");
  for (int stage = 0;
       unused.is_array() && stage < std::min<int64_t>(std::ssize(unused), plan.model.stages());
       ++stage) {
    for (const std::string& name : to_words(unused[stage])) {
      const auto relation = find_named(schema.relations, name);
      if (!relation || schema.relations[*relation].count() == 0) continue;
      const auto uses = [&](const TaskPlan& task) {
        return stage < task.view.stages() && task.view.fanouts[stage][*relation] != 0;
      };
      if (std::ranges::none_of(plan.tasks, uses)) continue;
      reject(
          "the checkpoint {} was trained without messages on {}, and this job would pass some "
          "through its untrained weights. Give the reverse_edge_types_map and "
          "remove_target_edge_type that it was trained with, or an eval_fanout of 0 for that "
          "relation.",
          folder.string(), quote(name));
    }
  }
}

void check_scored_links_are_trained(const RunState& stored, const Plan& plan,
                                    const fs::path& folder) {
  if (!stored.subject.contains("trained")) return;
  const Words trained = trained_links(stored.subject.at("trained"));
  for (const TaskPlan& task : plan.tasks) {
    if (!task.decoder.has_relation_rows()) continue;
    for (const int r : task.eval_relations) {
      const std::string& name = plan.manifest.schema.relations[r].name;
      if (std::ranges::count(trained, name) > 0 ||
          (plan.changes_weights() && std::ranges::count(task.train_relations, r) > 0)) {
        continue;
      }
      reject(
          "the checkpoint {} was not trained on {}, so its decoder has learned nothing to score it "
          "with. Name the relations to score in eval_etype.",
          folder.string(), quote(name));
    }
  }
}

void check_targets_are_trained(const Depths& depths, const Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  for (const TaskPlan& task : plan.tasks) {
    const int needed = plan.config.command == Command::kEmbed ? 0 : task.view.stages();
    const std::vector<bool> read = task.types_read(schema);
    for (size_t type = 0; type < read.size(); ++type) {
      if (!read[type] || depths[type] >= needed) continue;
      reject(
          "the training of the checkpoint {} never reached {}{}, so its {} would come from "
          "untrained weights. {}",
          plan.config.restore_model_path.string(), quote(schema.node_types[type].name),
          depths[type] ? " in the last layer" : "", task.config.on_links() ? "scores" : "results",
          task.config.on_links() ? "Name the relations to score in eval_etype."
                                 : "Fine-tune with train first.");
    }
  }
}

}  // namespace squall
