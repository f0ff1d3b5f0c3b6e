#include "learn/train/training_run.h"

#include <random>

#include "base/log.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/checkpoint/stored_settings.h"
#include "learn/model/run_subject.h"
#include "learn/model/trained_items.h"
#include "learn/model/trained_weights.h"
#include "learn/train/run_history.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// Collective. Rank 0 has found no checkpoint to resume from. That must not mean that it cannot
/// read the run's, or that they lie on another host's disk.
void check_nothing_to_resume(const LoadedModel& model) {
  const fs::path& folder = model.config.save_model_path;
  const Layout& layout = model.graph.layout();
  const bool has_some = layout.local_rank() == 0 && holds_checkpoints(folder);
  const std::vector<int> hosts =
      model.group.gather("hosts with checkpoints", std::vector(has_some ? 1 : 0, layout.host()));
  if (hosts.empty()) {
    const fs::path earlier = newest_earlier_run(folder);
    if (earlier.empty())
      return log_info("There is no checkpoint to resume from, so a new run starts");
    return log_warning(
        "there is no checkpoint to resume from, so a new run starts. To go on with the run that "
        "was moved aside, give {} as save_model_path.",
        earlier.string());
  }
  if (hosts.front() == 0) {
    reject(
        "the checkpoints in {} are damaged, or are GraphStorm's, so there is none to resume from. "
        "Start a new run without resume, which moves them aside.",
        folder.string());
  }
  reject(
      "the checkpoints in {} are on the disk of host {}, counting from 0, and a run is resumed "
      "from the first host's. List that host first, or copy the folder to the first.",
      folder.string(), hosts.front());
}

/// Collective. Where the run stood at its end, if that checkpoint has been removed.
std::optional<RunState> find_end_of_run(const LoadedModel& model) {
  const auto end = model.leads() ? read_end_of_run(model.config.save_model_path) : std::nullopt;
  const std::string text =
      model.group.broadcast("end of run", end ? describe_run(*end).dump() : "");
  return text.empty() ? std::nullopt : std::optional(parse_run(Json::parse(text)));
}

}  // namespace

TrainingRun::TrainingRun(LoadedModel& model, PrefetchGroups& prefetch_groups,
                         const RankSetup& setup)
    : model(model),
      prefetch_groups(prefetch_groups),
      prefetch(*prefetch_groups.front()),
      setup(setup),
      optimiser(model.dense, model.rows),
      start{.seed = model.config.seed,
            .global_batch_size = model.config.global_batch(model.group.size())} {
  const JobConfig& config = model.config;
  const bool saves = !config.save_model_path.empty();
  if (saves && model.leads()) tidy_run_folder(config.save_model_path, model.plan.manifest);
  const fs::path folder = saves && (config.resume || setup.attempt > 0) ? find_newest() : "";
  is_resumed = !folder.empty();
  is_resumed ? resume(folder) : model.take_weights(&optimiser);
  if (!is_resumed) id = fmt::format("{:08x}{:08x}", std::random_device()(), std::random_device()());
  if (start.subject.contains("id") && start.subject.at("id").is_string())
    id = start.subject.at("id");
  if (saves) {
    Json subject = describe_subject(model.plan, model.graph, model.group, start.global_batch_size);
    check_same_run(start, subject, is_finished(config, start), config.save_model_path);
    subject["trained"] = sample_trained_items(
        model.plan, model.graph, model.group, model.hidden,
        start.subject.contains("trained") ? start.subject.at("trained") : model.trained_before);
    if (model.leads()) {
      keep_empty_relations_trained(is_resumed ? start.subject : restored_subject(model.plan),
                                   model.plan, subject);
    }
    subject["id"] = id;
    start.subject = std::move(subject);
  }
  start.token = setup.meeting.token;
  if (is_resumed && model.leads()) take_up_best();
}

int64_t TrainingRun::bytes_sent() const {
  int64_t bytes = model.group.bytes_sent();
  for (const auto& group : prefetch_groups) bytes += group->bytes_sent();
  return bytes;
}

fs::path TrainingRun::find_newest() const {
  const JobConfig& config = model.config;
  // Without --resume, a job that is restarted takes up only the checkpoints of its own launch.
  const std::string token = config.resume ? "" : setup.meeting.token;
  fs::path folder = model.group.broadcast(
      "resume", model.leads() ? newest_checkpoint(config.save_model_path, token) : "");
  if (folder.empty() && config.resume) check_nothing_to_resume(model);
  return folder;
}

void TrainingRun::resume(const fs::path& folder) {
  const JobConfig& config = model.config;
  const int64_t usual_batch = start.global_batch_size;
  const auto info = model.load(folder, {kWholeModel, Use::kResume}, &optimiser);
  start = info ? info->run : RunState();
  if (start.global_batch_size <= 0) {
    reject("{} does not say where its run stood. Start from it with restore_model_path.",
           folder.string());
  }
  if (start.seed != config.seed ||
      start.global_batch_size != config.global_batch_size.value_or(start.global_batch_size)) {
    reject(
        "{} was trained with seed {} and global_batch_size {}, and can be resumed only with those",
        folder.string(), start.seed, start.global_batch_size);
  }
  loaded_step = start.step;
  // To go further than that end, the steps since this checkpoint are taken again.
  const std::optional<RunState> end = find_end_of_run(model);
  if (end && end->step > start.step && is_finished(config, *end)) start = *end;
  ++start.generation;
  log_info("Resuming after step {}, from {}", start.step, folder.string());
  if (start.global_batch_size != usual_batch) {
    log_info("note: the run keeps its global batch of {}, whatever batch_size gives on these ranks",
             start.global_batch_size);
  }
}

void TrainingRun::take_up_best() const {
  if (start.best_checkpoint.empty()) return;
  const fs::path best = model.config.save_model_path / start.best_checkpoint;
  if (model.config.writes_results()) {
    if (!fs::exists(best / kCheckpointInfoFile)) {
      reject(
          "the run's results must come from its best checkpoint, {}, which is gone. Put it back, "
          "give another checkpoint to infer, or start a new run without resume.",
          best.string());
    }
    check_checkpoint(best, model.plan.manifest, model.plan.model, {kWholeModel, Use::kResume});
  }
  // The break may have come between a checkpoint and its mark.
  mark_best_checkpoint(best);
}

void TrainingRun::move_to_device() {
  model.move_to_device();
  optimiser.dense.follow_model();
  model.pipeline.inputs().upload_moments(optimiser.rows);
}

void TrainingRun::save(const fs::path& folder, const RunState& state) {
  model.download();
  optimiser.dense.download();
  model.pipeline.inputs().download_moments(optimiser.rows);
  CheckpointInfo info;
  info.config = settings_to_store(model.plan.settings);
  info.class_names = model.class_names;
  info.run = state;
  save_checkpoint(folder, model.graph, model.group,
                  {model.dense, model.rows, &optimiser, model.model_files}, std::move(info));
}

}  // namespace squall
