#include "learn/train/training_run.h"

#include "base/log.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/checkpoint/stored_settings.h"

namespace squall {

TrainingRun::TrainingRun(LoadedModel& model, Group& prefetch, const RankSetup& setup)
    : model(model),
      prefetch(prefetch),
      setup(setup),
      optimiser(model.dense, model.graph),
      start{.seed = model.config.seed,
            .global_batch_size = model.config.global_batch(model.group.size())} {
  if (model.config.resume || setup.attempt > 0) resume();
  if (!is_resumed) model.take_weights(&optimiser);
}

void TrainingRun::resume() {
  const JobConfig& config = model.config;
  // Without --resume, a job that is restarted takes up only the checkpoints of its own launch.
  const std::string token = config.resume ? "" : setup.meeting.token;
  const std::string folder = model.group.broadcast(
      "resume", model.leads() ? newest_checkpoint(config.save_model_path, token) : "");
  if (folder.empty()) return;
  const int64_t usual_batch = start.global_batch_size;
  const auto info = model.load(folder, {kWholeModel, Use::kResume}, &optimiser);
  start = info ? info->run : RunState();
  is_resumed = true;
  if (start.global_batch_size <= 0)
    reject("{} does not say where its run stood. Start from it with restore_model_path.", folder);
  if (start.seed != config.seed ||
      start.global_batch_size != config.global_batch_size.value_or(start.global_batch_size)) {
    reject(
        "{} was trained with seed {} and global_batch_size {}, and can be resumed only with those",
        folder, start.seed, start.global_batch_size);
  }
  log_info("Resuming after step {}, from {}", start.step, folder);
  if (start.global_batch_size != usual_batch) {
    log_info("note: the run keeps its global batch of {}, whatever batch_size gives on these ranks",
             start.global_batch_size);
  }
  // The break may have come between a checkpoint and its mark.
  if (model.leads() && !start.best_checkpoint.empty())
    mark_best_checkpoint(config.save_model_path / start.best_checkpoint);
}

void TrainingRun::move_to_device() {
  model.move_to_device();
  optimiser.dense.follow_model();
  model.pipeline.inputs().upload_moments(optimiser.rows);
}

void TrainingRun::save(const std::filesystem::path& folder, const RunState& state) {
  model.download();
  optimiser.dense.download();
  model.pipeline.inputs().download_moments(optimiser.rows);
  CheckpointInfo info;
  info.config = settings_to_store(model.plan.settings);
  info.class_names = model.class_names;
  info.run = state;
  save_checkpoint(folder, model.graph, model.group, {model.dense, model.rows, &optimiser},
                  std::move(info));
}

}  // namespace squall
