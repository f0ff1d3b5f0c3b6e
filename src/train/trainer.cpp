#include "train/trainer.h"

#include <numeric>

#include "base/log.h"
#include "base/progress.h"
#include "train/checkpoint.h"
#include "train/prefetcher.h"
#include "train/step.h"

namespace squall {
namespace {

class Trainer {
 public:
  Trainer(Job& job, const Task& task)
      : job_(job), config_(job.config), task_(task), epoch_steps_(steps_in_epoch(job, task)) {
    total_steps_ = std::min(config_.max_steps.value_or(INT64_MAX),
                            config_.num_epochs ? *config_.num_epochs * epoch_steps_ : INT64_MAX);
    const std::filesystem::path earlier =
        job.leads() ? newest_checkpoint(config_.save_model_path, "") : "";
    if (!earlier.empty()) generation_ = read_run_state(earlier).value_or(RunState()).generation + 1;
  }

  Evaluation run() {
    log_info("Training on {} targets: {} steps of {}", task_.train_count(), total_steps_,
             job_.global_batch_size);
    const int64_t first = job_.start.step;
    Prefetcher<Batch> batches(first, total_steps_,
                              [&](int64_t i) { return prepare_batch(job_, task_, i); });
    if (job_.leads() && config_.logging_level <= LogLevel::kInfo) {
      progress_.emplace("Training", first, total_steps_, job_.setup.on_terminal);
    }
    for (int64_t index = first; index < total_steps_; ++index) {
      const Stopwatch stopwatch;
      StepRecord record = train_step(job_, task_, batches.next(), index);
      record.seconds = stopwatch.seconds();
      report(record);
      finish_step(record);
    }
    if (best_rows_) {
      job_.model.values = best_values_;
      job_.rows.values.copy_from(*best_rows_);
    } else if (writes_results() && !best_checkpoint_.empty() &&
               best_.step != std::max(first, total_steps_)) {
      job_.load(config_.save_model_path / best_checkpoint_);
    }
    return best_;
  }

 private:
  bool writes_results() const {
    return !config_.save_embed_path.empty() || !config_.save_prediction_path.empty();
  }

  void report(const StepRecord& record) {
    job_.metrics.step(record);
    losses_.push_back(record.loss);
    seconds_ += record.seconds;
    if (progress_)
      progress_->update(record.step, fmt::format("{}/{}, epoch {}, loss {:.4f}", record.step,
                                                 total_steps_, record.epoch, record.loss));
    log_debug("Step {}: loss {:.6f}, {:.3f} s, {} edges", record.step, record.loss, record.seconds,
              record.edges);
  }

  void finish_step(const StepRecord& record) {
    const auto due = [&](const std::optional<int64_t>& frequency) {
      return record.step % epoch_steps_ == 0 || record.step == total_steps_ ||
             (frequency && record.step % *frequency == 0);
    };
    const bool validating = job_.plan.eval_count(kValidationSplit) > 0;
    bool is_best = !validating && due(config_.save_model_frequency);
    if (due(config_.eval_frequency)) {
      const Evaluation evaluation = evaluate_at(record);
      const bool improved =
          validating &&
          (best_.validation.empty() || evaluation.validation[0].value > best_.validation[0].value);
      if (improved || !validating) best_ = evaluation;
      if (improved) remember_model(record);
      is_best = is_best || improved;
    }
    if (config_.save_model_path.empty()) return;
    if (is_best || due(config_.save_model_frequency) || record.signal != 0) save(record, is_best);
    if (record.signal == 0 || record.step == total_steps_) return;
    if (progress_) progress_->clear();
    job_.group().barrier("stop");
    throw Interrupted(
        record.signal,
        fmt::format("stopped by signal {} after step {}, which is saved. Go on with --resume.",
                    record.signal, record.step));
  }

  Evaluation evaluate_at(const StepRecord& record) {
    Evaluation evaluation;
    if (job_.plan.eval_count(kValidationSplit) + job_.plan.eval_count(kTestSplit) > 0) {
      evaluation = evaluate(job_, task_, evaluation_embedder(job_, task_));
    }
    evaluation.epoch = record.epoch;
    evaluation.step = record.step;
    job_.metrics.evaluation(evaluation);

    const auto steps = static_cast<double>(losses_.size());
    const std::string scores = describe(evaluation);
    if (progress_) progress_->clear();
    log_info("Epoch {}, step {}: loss {:.4f}, {:.0f} ms a step{}{}", record.epoch, record.step,
             std::reduce(losses_.begin(), losses_.end()) / steps, 1000 * seconds_ / steps,
             scores.empty() ? "" : ", ", scores);
    losses_.clear();
    seconds_ = 0;
    return evaluation;
  }

  /// Without checkpoints to go back to, the best model is kept here.
  void remember_model(const StepRecord& record) {
    if (!writes_results() || !config_.save_model_path.empty() || record.step == total_steps_) {
      best_rows_.reset();
      return;
    }
    if (!best_rows_)
      best_rows_.emplace(job_.graph, job_.plan.model.row_widths, config_.scratch_folder());
    best_rows_->copy_from(job_.rows.values);
    best_values_ = job_.model.values;
  }

  void save(const StepRecord& record, bool is_best) {
    std::string name = fmt::format("epoch-{}", record.epoch);
    if (record.step % epoch_steps_ != 0)
      name += fmt::format("-iter-{}", (record.step - 1) % epoch_steps_);
    const std::filesystem::path folder = config_.save_model_path / name;
    if (is_best) best_checkpoint_ = name;
    save_checkpoint(
        folder, job_.graph, job_.group(), {job_.model, job_.rows},
        {record.epoch, record.step, config_.seed, job_.global_batch_size, job_.setup.meeting.token,
         generation_, best_, best_checkpoint_, job_.class_names});
    if (is_best && job_.leads()) mark_best_checkpoint(folder);
  }

  Job& job_;
  const JobConfig& config_;
  const Task& task_;
  int64_t epoch_steps_;
  int64_t total_steps_ = 0;
  int64_t generation_ = 0;
  std::optional<Progress> progress_;
  /// Since the last evaluation.
  std::vector<double> losses_;
  double seconds_ = 0;

  Evaluation best_ = job_.start.best;
  std::string best_checkpoint_ = job_.start.best_checkpoint;
  Buffer<float> best_values_;
  std::optional<OwnedRows> best_rows_;
};

}  // namespace

Evaluation train(Job& job, const Task& task) { return Trainer(job, task).run(); }

}  // namespace squall
