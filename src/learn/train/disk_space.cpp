#include "learn/train/disk_space.h"

#include <sys/stat.h>

#include <map>

#include "base/text.h"
#include "formats/disk/direct_file.h"
#include "formats/files/files.h"
#include "learn/infer/embedder.h"
#include "learn/infer/result_plan.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// Adds up what goes to each disk.
class SpaceNeeds {
 public:
  /// `option` is the one that could send it elsewhere.
  void add(const fs::path& folder, int64_t bytes, const char* what, const char* option) {
    const fs::path existing = existing_ancestor(folder);
    struct stat status{};
    if (bytes == 0 || stat(existing.c_str(), &status) != 0) return;
    Need& need = needs_.try_emplace(status.st_dev, Need{existing}).first->second;
    need.bytes += bytes;
    if (std::ranges::count(need.options, option) > 0) return;
    need.purposes.emplace_back(what);
    need.options.emplace_back(option);
  }

  void check() const {
    for (const auto& [disk, need] : needs_) {
      require_free_space(need.folder, need.bytes, join(need.purposes, " and "),
                         "put " + join(need.options, " or ") + " on another disk");
    }
  }

 private:
  struct Need {
    fs::path folder;
    int64_t bytes = 0;
    Words purposes, options;
  };
  std::map<dev_t, Need> needs_;
};

/// With Adam's two moments, for all but frozen weights.
int64_t checkpoint_bytes(const LoadedModel& model) {
  int64_t floats = model.dense.ends().tuned;
  const int64_t frozen = std::ssize(model.dense.values) - floats;
  for (int type = 0; type < model.graph.schema().num_node_types(); ++type)
    floats += model.graph.schema().node_types[type].count() * model.plan.model.row_widths[type];
  return (3 * floats + frozen) * int64_t{sizeof(float)};
}

/// The most that this host holds in scratch files at one time.
int64_t scratch_bytes(const LoadedModel& model) {
  const Plan& plan = model.plan;
  const JobConfig& config = model.config;
  const Schema& schema = model.graph.schema();
  int64_t most = 0;
  if (!config.save_embed_path.empty() && !embeds_predicted_nodes(plan)) {
    for (const auto& [view, types] : group_by_depth(model.depths, plan.view, embedded_types(plan)))
      most = std::max(most, layerwise_bytes(model, view, types));
  }
  const bool lacks_disk = model.memory.layers_on_disk && is_in_memory(config.scratch_folder());
  for (const TaskPlan& task : plan.tasks) {
    const bool predicts = task.predicts_labels() && !config.save_prediction_path.empty();
    const bool predicts_all = predicts && task.predicts_all(schema);
    if ((predicts_all && !lacks_disk) || (task.view.layerwise && (predicts || task.is_scored())))
      most = std::max(most, layerwise_bytes(model, task.view, task.types_read(schema)));
  }
  // Without checkpoints, training keeps the best model's rows there.
  const bool keeps_rows = plan.trains() && config.save_model_path.empty() &&
                          !config.save_prediction_path.empty() && !plan.selecting_score.empty();
  for (int type = 0; keeps_rows && type < schema.num_node_types(); ++type)
    most += model.graph.host_count(type) * plan.model.row_widths[type] * int64_t{sizeof(float)};
  return most;
}

}  // namespace

void check_disk_space(const LoadedModel& model, int64_t checkpoints) {
  if (model.graph.layout().local_rank() != 0) return;
  SpaceNeeds needs;
  needs.add(model.config.scratch_folder(), scratch_bytes(model), "scratch files", "scratch_path");
  if (model.leads()) {
    needs.add(model.config.save_model_path, checkpoints * checkpoint_bytes(model), "checkpoints",
              "save_model_path");
    for (const PlannedResult& result : planned_results(model.plan))
      needs.add(result.folder, result.bytes, "results", "the results");
  }
  needs.check();
}

}  // namespace squall
