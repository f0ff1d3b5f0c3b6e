#include "learn/model/trained_weights.h"

#include "base/text.h"
#include "learn/checkpoint/checkpoint_info.h"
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

Json restored_subject(const Plan& plan) {
  const fs::path& path = plan.config.restore_model_path;
  if (path.empty() || plan.restoring.parts != kWholeModel) return {};
  return read_run_state(find_checkpoint(path)).value_or(RunState()).subject;
}

void keep_empty_relations_trained(const Json& earlier, const Plan& plan, Json& subject) {
  if (!earlier.contains("unused_by_stage") || !earlier.contains("trained_stages")) return;
  if (plan.config.wd_l2norm > 0 || plan.config.alpha_l2norm > 0) return;
  const Schema& schema = plan.manifest.schema;
  const Json& before = earlier.at("unused_by_stage");
  Json& unused = subject.at("unused_by_stage");
  size_t kept = 0;
  for (size_t stage = 0; before.is_array() && stage < std::min(before.size(), unused.size());
       ++stage) {
    const Words never_used = to_words(before[stage]);
    Words names = to_words(unused[stage]);
    kept += std::erase_if(names, [&](const std::string& name) {
      return schema.relations[schema.relation(name, "the run")].count() == 0 &&
             std::ranges::count(never_used, name) == 0;
    });
    unused[stage] = names;
  }
  if (kept == 0) return;
  for (const auto& item : earlier.at("trained_stages").items()) {
    Json& stages = subject.at("trained_stages")[item.key()];
    if (stages.is_null() || stages < item.value()) stages = item.value();
  }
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
  if (!stored.subject.contains("unused_by_stage") || plan.model.is_light()) return;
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
          "relation, or train further on this graph.",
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
