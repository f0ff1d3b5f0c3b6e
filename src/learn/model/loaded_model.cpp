#include "learn/model/loaded_model.h"

#include "base/log.h"
#include "base/text.h"
#include "learn/checkpoint/checkpoint.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"
#include "engine/output/shared_files.h"

namespace squall {
namespace {

/// Inference that evaluates nothing has nothing to hold out, and uses every edge.
HiddenEdges hide_edges(const Plan& plan, const Graph& graph, Group& group) {
  std::vector<Words> splits;
  for (const Head& head : plan.heads) {
    if (head.config.on_links() && (plan.trains() || head.eval_count(Split::kTest) > 0))
      splits.push_back(head.config.mask_fields);
  }
  return splits.empty() ? HiddenEdges() : HiddenEdges(graph, group, plan.twins, splits);
}

}  // namespace

Job::Job(const Plan& plan, const RankSetup& setup, const World& world)
    : setup(setup),
      plan(plan),
      config(plan.config),
      world(world),
      device(choose_device(group(), {config.device, config.backend, setup.gpu,
                                     setup.layout.local_rank(), setup.meeting.seconds})),
      graph(Graph::verified(plan.manifest, setup.layout)),
      key(config.seed),
      hidden(hide_edges(plan, graph, group())),
      model(graph.schema(), plan.model, key.with("parameters")),
      rows(graph, plan.model.row_widths),
      global_batch_size(config.global_batch_size.value_or(config.batch_size.value_or(0) *
                                                          setup.layout.world_size())) {
  prefault_graph(graph, plan.model.features);
  for (const Head& head : plan.heads) {
    if (!head.label_column || !head.config.classifies()) continue;
    const Words& names = head.target_type(graph.schema()).columns[*head.label_column].class_names;
    if (!names.empty()) class_names[head.spec.scope()] = names;
  }
  const bool resumed = resume();
  if (leads())
    metrics = MetricsFile(config.metrics_file, resumed, parse_tracker(config.task_tracker));
  if (resumed) return;
  if (config.restore_model_path.empty() || !has_part(plan.restored_parts, ModelPart::kRows))
    rows.initialise(graph, key.with("rows"));
  if (!config.restore_model_path.empty()) restore();
}

void Job::move_to_device() {
  if (!device) {
    if (config.feature_precision == Precision::kHalf ||
        config.compute_precision == Precision::kHalf)
      log_info("note: the CPU works in fp32, whatever feature_precision and compute_precision say");
    if (config.backend == Collectives::kNccl)
      log_info("note: on the CPU, gradients go through Gloo");
    return;
  }
  model.move_to(*device, plan.model.fused, config.compute_precision);
  inputs = move_inputs(
      *inputs, *device,
      {config.resident_size.value_or(device->share_bytes / 2), config.feature_precision});
}

void Job::download() {
  model.download();
  inputs->download();
}

void Job::upload() {
  model.upload();
  inputs->upload();
}

void Job::restore() {
  const std::filesystem::path folder = leads() ? find_checkpoint(config.restore_model_path) : "";
  log_info("Restoring {}", folder.string());
  const std::optional<RunState> state = load(folder, plan.restored_parts);
  if (plan.trains() || !state || !has_part(plan.restored_parts, ModelPart::kDecoder)) return;
  ClassNames learned = state->class_names;
  for (const Head& head : plan.heads) {
    if (!head.label_column || learned[head.spec.scope()] == class_names[head.spec.scope()])
      continue;
    reject(
        "label_field: {} has other classes than the checkpoint was trained on. Construct this "
        "graph from the data_transform_new.json of the graph that was trained on.",
        quote(head.config.label_field));
  }
  class_names = state->class_names;
}

std::optional<RunState> Job::load(const std::filesystem::path& folder, const ModelParts& parts) {
  const bool is_foreign =
      group().any("kind of checkpoint", leads() && is_graphstorm_checkpoint(folder));
  const ReadableFolder readable(group(), folder,
                                is_foreign ? kGraphStormModelFile : kCheckpointInfoFile,
                                config.scratch_folder());
  if (is_foreign) {
    load_graphstorm_checkpoint(readable.path(), graph, {model, rows}, parts);
    return std::nullopt;
  }
  load_checkpoint(readable.path(), graph, {model, rows}, parts,
                  plan.trains() && parts == kWholeModel);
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
