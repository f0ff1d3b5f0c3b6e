#include <openssl/sha.h>

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "base/text.h"
#include "formats/files/files.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

/// On a graph of one relation, reversed edges join that relation. A pair of two other relations
/// then says nothing, and GraphStorm's configs for such graphs do hold them.
bool is_stale(const std::string& forward, const std::string& backward, const Schema& schema) {
  return schema.num_relations() == 1 && forward != backward &&
         schema.relations[0].source_type == schema.relations[0].dest_type;
}

Twins plan_twins(const Plan& plan, std::span<const TaskConfig> tasks) {
  const Schema& schema = plan.manifest.schema;
  std::vector<std::pair<int, int>> pairs;
  for (const TaskConfig& task : tasks) {
    if (plan.config.on_nodes()) break;
    for (const auto& [forward, backward] : parse_reverse_map(task.reverse_edge_types_map)) {
      if (is_stale(forward, backward, schema)) continue;
      const int first = schema.relation(forward, "reverse_edge_types_map");
      pairs.emplace_back(first, schema.relation(backward, "reverse_edge_types_map"));
    }
  }
  return find_twins(schema, pairs);
}

/// GraphStorm's name for a task among several.
std::string task_id(const TaskPlan& task, const Schema& schema) {
  constexpr size_t kLongest = 64;
  const TaskConfig& config = task.config;
  Words targets = config.on_links() ? config.train_etype : config.target_etype;
  if (targets.empty() || config.on_nodes())
    targets = {config.on_links() ? "ALL_ETYPE" : task.target_type(schema).name};
  std::string target = join(split(join(targets, "__"), ","), "_");
  if (target.size() > kLongest && !config.on_nodes()) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
    SHA256(reinterpret_cast<const unsigned char*>(target.data()), target.size(), hash.data());
    target = fmt::format("{}{:02x}{:02x}{:02x}{:02x}", target.substr(0, kLongest), hash[0], hash[1],
                         hash[2], hash[3]);
  }
  std::string id = task_kind_names()[static_cast<size_t>(config.task)] + "-" + target;
  if (config.on_links()) return id;
  const std::string& feature =
      config.on_nodes() ? config.reconstruct_nfeat_name : config.reconstruct_efeat_name;
  return id + "-" + replace_all(config.reconstructs() ? feature : config.label_field, "/", "_");
}

std::vector<std::pair<std::string, std::string>> purpose_of(const TaskPlan& task,
                                                            const Schema& schema) {
  const TaskConfig& config = task.config;
  std::vector<std::pair<std::string, std::string>> purpose = {
      {"task", task_kind_names()[static_cast<size_t>(config.task)]}};
  if (config.on_links()) return purpose;
  const ItemType& type = task.target_type(schema);
  purpose.emplace_back(config.on_nodes() ? "target_ntype" : "target_etype", type.name);
  if (!config.reconstructs() && !config.label_field.empty())
    purpose.emplace_back("label_field", config.label_field);
  return purpose;
}

void plan_tasks(Plan& plan) {
  const JobConfig& config = plan.config;
  const Schema& schema = plan.manifest.schema;
  const std::vector<TaskConfig> tasks = list_tasks(config);
  plan.twins = plan_twins(plan, tasks);
  for (const TaskConfig& own : tasks) {
    TaskPlan task{own, {}, plan_training_fanouts(plan), plan.view, parse_metrics(own)};
    plan_splits(plan, tasks, task.config);
    own.on_links() ? plan_links(plan, task) : plan_labels(plan, task);
    if (config.no_validation || !config.evaluates()) task.eval_counts = {};
    if (config.command >= Command::kRecommend) task.view.layerwise = true;
    if (own.classifies()) plan_positive_class(plan, task);
    if (plan.is_multi_task()) task.task_id = task_id(task, schema);
    if (tasks.size() > 1)
      task.decoder.name = plan.is_multi_task() ? task.task_id : task.target_type(schema).name;
    if (find_named(plan.model.decoders, task.decoder.name))
      reject("the task or target {} is listed twice", quote(task.decoder.name));
    if (plan.selecting_score.empty() && task.eval_count(Split::kValidation) > 0) {
      const bool by_relation = own.on_links() && lower_case(own.model_select_etype) != "all";
      plan.selecting_score = (task.task_id.empty() ? "" : task.task_id + "/") +
                             task.metrics.front().name +
                             (by_relation ? "/" + task.config.model_select_etype : "");
      plan.lower_is_better = task.metrics.front().lower_is_better();
    }
    task.decoder.purpose = purpose_of(task, schema);
    plan.model.decoders.push_back(task.decoder);
    plan.tasks.push_back(std::move(task));
  }
  plan.view = plan.is_multi_task() ? shared_view(plan) : plan.tasks.front().view;
  if (config.batch_size || config.global_batch_size) return;
  plan.config.batch_size = tasks.front().batch_size;
  plan.config.global_batch_size = tasks.front().global_batch_size;
}

void plan_paths(Plan& plan) {
  JobConfig& config = plan.config;
  if (plan.trains() && config.save_model_path.empty() && !config.save_embed_path.empty()) {
    config.save_model_path = config.save_embed_path / "model";
  }
  if (config.command == Command::kInfer && config.save_prediction_path.empty()) {
    config.save_prediction_path = config.save_embed_path;
  }
  const bool predicts = std::ranges::any_of(plan.tasks, &TaskPlan::predicts_labels);
  if (!predicts || config.command == Command::kEmbed) config.save_prediction_path.clear();
  if (config.command == Command::kInfer && plan.eval_count(Split::kTest) == 0 &&
      !config.writes_results()) {
    reject("infer has nothing to evaluate and nothing to write. Give {}.",
           predicts ? "save_prediction_path" : "save_embed_path");
  }
}

void check_training(Plan& plan) {
  const JobConfig& config = plan.config;
  if (plan.selecting_score.empty() && !config.no_validation) {
    plan.warnings.emplace_back(
        "the targets have no validation split, so the last model counts as the best");
  }
  warn_of_unreachable_types(plan);
  if (plan.changes_weights()) return;
  if (config.writes_results() && config.restore_model_path.empty()) {
    reject(
        "num_epochs is 0, so the results would come from untrained weights. Train for an epoch or "
        "more, or give restore_model_path.");
  }
  plan.warnings.emplace_back("num_epochs is 0, so nothing is trained");
}

}  // namespace

std::vector<Words> words_by_relation(const Words& words, const Schema& schema,
                                     std::span<const int> usual, std::string_view option) {
  std::vector<Words> all(schema.num_relations());
  for (const auto& [type, columns] : parse_features(words, option)) {
    for (const int relation : type ? std::vector{schema.relation(*type, option)}
                                   : std::vector(usual.begin(), usual.end())) {
      all[relation].insert(all[relation].end(), columns.begin(), columns.end());
    }
  }
  return all;
}

void check_split_name(const ItemType& type, const std::string& name) {
  if (type.splits.empty() || find_named(type.splits, name)) return;
  reject(
      "{} has the splits {}, and none is called {}. Name those for training, validation and test "
      "in mask_fields.",
      quote(type.name), join(names_of(type.splits), ", "), name);
}

int64_t TaskPlan::eval_items() const {
  constexpr int64_t kMostOutputs = 1 << 22;
  return std::min(config.eval_batch_size,
                  divide_up(kMostOutputs, std::max<int64_t>(1, decoder.outputs)));
}

const ItemType& TaskPlan::target_type(const Schema& schema) const {
  if (config.on_nodes()) return schema.node_types[target];
  return schema.relations[target];
}

bool TaskPlan::predicts_all(const Schema& schema) const {
  return config.infer_all_target_nodes.value_or(false) ||
         target_type(schema).split_count(mask(Split::kTest)) == 0;
}

bool TaskPlan::predicts_by_layers(const Schema& schema, int64_t predicted) const {
  const ItemType& type = target_type(schema);
  return predicted > type.split_count(mask(Split::kTest)) && 4 * predicted >= type.count();
}

std::vector<bool> end_types(const Schema& schema, const std::vector<int>& relations) {
  std::vector<bool> types(schema.num_node_types());
  for (const int r : relations)
    types[schema.relations[r].source_type] = types[schema.relations[r].dest_type] = true;
  return types;
}

std::vector<bool> TaskPlan::types_read(const Schema& schema) const {
  if (!config.on_nodes())
    return end_types(schema, config.on_links() ? eval_relations : std::vector{target});
  std::vector<bool> types(schema.num_node_types());
  types[target] = true;
  return types;
}

int64_t Plan::eval_count(Split split) const {
  return std::transform_reduce(tasks.begin(), tasks.end(), int64_t{0}, std::plus(),
                               [&](const TaskPlan& task) { return task.eval_count(split); });
}

int64_t Plan::global_batch(const TaskConfig& task, int64_t of_job) const {
  if (!is_multi_task() || (!task.batch_size && !task.global_batch_size)) return of_job;
  if (task.global_batch_size) return *task.global_batch_size;
  const int64_t own = task.batch_size.value_or(0);
  return config.batch_size ? divide_up(of_job * own, *config.batch_size) : own;
}

Plan make_plan(JobConfig config) {
  Manifest manifest = read_manifest(config.part_config);
  Plan plan{std::move(config), std::move(manifest)};
  plan.restoring = restoring_of(plan.config);
  plan_encoder(plan);
  plan.view = plan_view(plan);
  plan_tasks(plan);
  plan_glem(plan);
  plan_rates(plan);
  check_inputs(plan);
  plan.config.answers() ? plan_answers(plan) : plan_paths(plan);
  if (plan.trains()) check_training(plan);
  return plan;
}

void check_files(const Plan& plan, bool partitions_here) {
  const JobConfig& config = plan.config;
  for (int part = 0; partitions_here && part < plan.manifest.num_parts; ++part) {
    require_file(plan.manifest.part_file(part), fmt::format("partition {}", part));
  }
  for (const auto& [ids, option] :
       {std::pair(config.answer.sources, "sources"), std::pair(config.answer.pairs, "pairs")}) {
    if (partitions_here && !ids.empty() && !std::filesystem::is_directory(ids))
      require_file(ids, option);
  }
  if (config.restore_model_path.empty()) return;
  const std::filesystem::path checkpoint = find_checkpoint(config.restore_model_path);
  if (is_graphstorm_checkpoint(checkpoint)) {
    check_graphstorm_checkpoint(checkpoint, plan.manifest.schema, plan.model, plan.restoring.parts);
  } else {
    check_checkpoint(checkpoint, plan.manifest, plan.model, plan.restoring);
  }
  std::error_code error;
  if (config.command == Command::kTrain &&
      std::filesystem::equivalent(checkpoint / "..", config.save_model_path, error)) {
    reject(
        "training would overwrite the checkpoint {} that it starts from. Give another "
        "save_model_path, or go on with --resume instead.",
        checkpoint.string());
  }
}

}  // namespace squall
