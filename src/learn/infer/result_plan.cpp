#include "learn/infer/result_plan.h"

#include "base/text.h"
#include "engine/output/result_files.h"
#include "engine/output/result_record.h"
#include "formats/files/files.h"
#include "graph/type_file_name.h"
#include "learn/plan/trained_depth.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

int64_t result_bytes(const JobConfig& config, int64_t rows, int64_t width) {
  const int64_t in_tables = config.output_format == OutputFormat::kCsv ? 8 : 4;
  return rows * width * ((config.do_nid_remap ? in_tables : 0) + (writes_tensors(config) ? 4 : 0));
}

int64_t fewest_predicted(const TaskPlan& task, const Schema& schema) {
  const ItemType& type = task.target_type(schema);
  return task.predicts_all(schema) ? type.count() : type.split_count(task.mask(Split::kTest));
}

/// Results of the other kind stay if they are the same model's, which a new run's are not.
void check_earlier_results(const Plan& plan, const fs::path& folder, bool of_embeddings) {
  if (folder.empty()) return;
  const std::vector<fs::path> places = usual_places(plan.manifest.schema);
  for (const FoundResult& found : find_results(folder, {places.begin(), places.end()})) {
    const bool may_stay =
        is_of_embeddings(found.sort) != of_embeddings && (!plan.trains() || plan.config.resume);
    if (!may_stay && !found.is_neighbours)
      require_writable_folder((folder / found.file).parent_path(), "the folder of earlier results");
  }
}

}  // namespace

std::vector<bool> embedded_types(const Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  std::vector<bool> types(schema.num_node_types(),
                          plan.trains() || plan.config.on_links() || plan.is_multi_task());
  for (const TaskPlan& task : plan.tasks) {
    const std::vector<bool> read = task.types_read(schema);
    for (size_t type = 0; type < types.size(); ++type) types[type] = types[type] || read[type];
  }
  return types;
}

bool embeds_predicted_nodes(const Plan& plan) {
  return plan.config.on_nodes() && plan.config.command == Command::kInfer;
}

fs::path task_place(const TaskPlan& task) { return type_file_name(task.task_id); }

fs::path prediction_place(const TaskPlan& task, const Schema& schema) {
  return task_place(task) / type_file_name(task.target_type(schema).name);
}

std::vector<fs::path> usual_places(const Schema& schema) {
  std::vector<fs::path> places(1);
  for (const NodeType& type : schema.node_types) places.emplace_back(type_file_name(type.name));
  for (const Relation& type : schema.relations) places.emplace_back(type_file_name(type.name));
  return places;
}

std::vector<PlannedResult> planned_results(const Plan& plan) {
  const JobConfig& config = plan.config;
  const Schema& schema = plan.manifest.schema;
  std::vector<PlannedResult> results;
  if (config.answers()) return {{config.save_prediction_path / "", 0}};
  const auto add_embeddings = [&](const fs::path& place, int type, int64_t rows, const View& view) {
    if (config.save_embed_path.empty()) return;
    results.push_back(
        {config.save_embed_path / place / type_file_name(schema.node_types[type].name),
         result_bytes(config, rows, plan.model.width_after(view.stages()))});
  };
  const auto add_whole_types = [&](const fs::path& place) {
    for (const auto& [view, types] :
         group_by_depth(trained_depths(plan), plan.view, embedded_types(plan))) {
      for (int type = 0; type < std::ssize(types); ++type) {
        if (types[type]) add_embeddings(place, type, schema.node_types[type].count(), view);
      }
    }
  };
  if (!embeds_predicted_nodes(plan)) add_whole_types("");
  for (const TaskPlan& task : plan.tasks) {
    if (plan.is_multi_task() && task.view.unit_length) add_whole_types(task_place(task));
    if (!task.predicts_labels() || config.save_prediction_path.empty()) continue;
    const int64_t rows = fewest_predicted(task, schema);
    if (embeds_predicted_nodes(plan)) add_embeddings("", task.target, rows, task.view);
    results.push_back(
        {config.save_prediction_path / prediction_place(task, schema),
         result_bytes(config, rows, task.config.return_proba ? task.decoder.outputs : 1)});
  }
  return results;
}

void check_result_folders(const Plan& plan) {
  for (const PlannedResult& result : planned_results(plan)) {
    if (names_a_result_file(result.folder.filename().string())) {
      reject(
          "the results of the type {} cannot have a folder, because a file beside them has that "
          "name. Construct the graph with another name for it.",
          quote(result.folder.filename().string()));
    }
    require_writable_folder(result.folder, "the folder for results");
  }
  check_earlier_results(plan, plan.config.save_embed_path, /*of_embeddings=*/true);
  check_earlier_results(plan, plan.config.save_prediction_path, /*of_embeddings=*/false);
}

}  // namespace squall
