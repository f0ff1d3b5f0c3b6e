#include "train/job.h"

#include "base/log.h"
#include "base/text.h"
#include "train/checkpoint.h"
#include "train/shared_files.h"

namespace squall {
namespace {

/// Inference that evaluates nothing has nothing to hold out, and uses every edge.
bool hides_edges(const Plan& plan) {
  return plan.config.task == TaskKind::kLinkPrediction &&
         (plan.config.command == Command::kTrain || plan.eval_count(kTestSplit) > 0);
}

}  // namespace

Job::Job(const Plan& plan, const RankSetup& setup, const World& world)
    : setup(setup),
      plan(plan),
      config(plan.config),
      world(world),
      graph(Graph::verified(plan.manifest, setup.layout)),
      key(config.seed),
      hidden(hides_edges(plan) ? HiddenEdges(graph, group(), plan.twins) : HiddenEdges()),
      model(graph.schema(), plan.model, key.with("parameters")),
      rows(graph, plan.model.row_widths),
      global_batch_size(config.global_batch_size.value_or(config.batch_size.value_or(0) *
                                                          setup.layout.world_size())) {
  prefault_graph(graph, plan.model.features);
  if (plan.label_column) {
    class_names =
        graph.schema().node_types[plan.target_type].columns[*plan.label_column].class_names;
  }
  const bool resumed = resume();
  if (leads()) metrics = MetricsFile(config.metrics_file, resumed);
  if (resumed) return;
  if (config.restore_model_path.empty()) {
    rows.initialise(graph, key.with("rows"));
  } else {
    restore();
  }
}

void Job::restore() {
  const std::filesystem::path folder = leads() ? find_checkpoint(config.restore_model_path) : "";
  log_info("Restoring {}", folder.string());
  std::vector<std::string> learned = load(folder).value_or(RunState()).class_names;
  if (config.command == Command::kTrain) return;
  if (plan.label_column && learned != class_names) {
    reject(
        "label_field: {} has other classes than the checkpoint was trained on. Construct this "
        "graph from the data_transform_new.json of the graph that was trained on.",
        quote(config.label_field));
  }
  class_names = std::move(learned);
}

std::optional<RunState> Job::load(const std::filesystem::path& folder) {
  const ReadableFolder readable(group(), folder, kCheckpointInfoFile, config.scratch_folder());
  load_checkpoint(readable.path(), graph, {model, rows}, config.command == Command::kTrain);
  return read_run_state(readable.path());
}

bool Job::resume() {
  if (config.command != Command::kTrain || (!config.resume && setup.attempt == 0)) return false;
  const std::string token = config.resume ? "" : setup.meeting.token;
  const std::string folder =
      group().broadcast("resume", leads() ? newest_checkpoint(config.save_model_path, token) : "");
  if (folder.empty()) return false;
  start = load(folder).value_or(RunState());
  if (start.seed != config.seed ||
      start.global_batch_size != config.global_batch_size.value_or(start.global_batch_size)) {
    reject(
        "{} was trained with seed {} and global_batch_size {}, and can be resumed only with those",
        folder, start.seed, start.global_batch_size);
  }
  log_info("Resuming after step {}, from {}", start.step, folder);
  if (start.global_batch_size != global_batch_size) {
    log_info("note: the run keeps its global batch of {}, whatever batch_size gives on these ranks",
             start.global_batch_size);
  }
  global_batch_size = start.global_batch_size;
  // The break may have come between a checkpoint and its mark.
  if (leads() && !start.best_checkpoint.empty())
    mark_best_checkpoint(config.save_model_path / start.best_checkpoint);
  return true;
}

}  // namespace squall
