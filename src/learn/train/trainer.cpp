// The one training loop. A thread prepares batches up to two steps ahead, while this one computes.
// After a step, the loop evaluates, saves and stops as the config says.
//
// Every rank takes each of those decisions from the same numbers, which have been summed over all
// ranks. So the ranks stay in step without a leader.
#include "learn/train/trainer.h"

#include <numeric>

#include "base/log.h"
#include "base/parallel.h"
#include "base/prefetcher.h"
#include "base/progress.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/train/device_check.h"
#include "learn/train/run_history.h"
#include "learn/train/step.h"

namespace squall {
namespace {

class Trainer {
 public:
  Trainer(TrainingRun& run, const Tasks& tasks, MetricsFile& metrics)
      : run_(run),
        model_(run.model),
        config_(model_.config),
        tasks_(tasks),
        metrics_(metrics),
        schedule_(model_, tasks, run.start.global_batch_size),
        epoch_steps_(schedule_.steps_in_epoch()) {
    total_steps_ = std::min(config_.max_steps.value_or(INT64_MAX),
                            config_.num_epochs ? *config_.num_epochs * epoch_steps_ : INT64_MAX);
    const std::filesystem::path earlier =
        model_.leads() ? newest_checkpoint(config_.save_model_path, "") : "";
    state_.generation = earlier.empty() ? 0 : read_checkpoint_info(earlier).run.generation + 1;
    state_.token = run.setup.meeting.token;
    if (stops_early()) total_steps_ = state_.step;
  }

  Evaluation run() {
    log_info("Training on {} targets: {} steps of {}", schedule_.items(), total_steps_,
             state_.global_batch_size);
    const int64_t first = run_.start.step;
    if (first < total_steps_) fill_cache(run_, tasks_, schedule_);
    if (first < total_steps_ && model_.device) {
      move_and_check(run_, tasks_, schedule_, first);
    } else {
      run_.move_to_device();
    }
    Prefetcher<StepBatch> batches(1, [this, first, end = total_steps_](const auto& outlet) {
      // The cores belong to the thread that trains.
      loop_threads() = 1;
      int64_t index = first;
      while (index < end && outlet.offer(prepare_step(run_.prefetch, tasks_, schedule_, index)))
        ++index;
    });
    if (model_.leads() && config_.logging_level <= LogLevel::kInfo) {
      progress_.emplace("Training", first, total_steps_, run_.setup.on_terminal);
    }
    for (int64_t index = first; index < total_steps_; ++index) {
      const StepRecord record = take_step(batches, index);
      report(record);
      finish_step(record);
      if (!stops_early() || record.step == total_steps_) continue;
      batches.settle();
      report_epoch(record);
      log_info("Stopping early: validation no longer improves");
      total_steps_ = record.step;
    }
    if (model_.leads()) prune_checkpoints(config_, state_, Spare::kNone);
    if (writes_results()) return_to_best(std::max(first, total_steps_));
    return state_.best;
  }

 private:
  bool writes_results() const {
    return !config_.save_embed_path.empty() || !config_.save_prediction_path.empty();
  }

  void return_to_best(int64_t last_step) {
    model_.download();
    if (best_rows_) {
      model_.dense.values = best_values_;
      model_.rows.copy_from(*best_rows_);
    } else if (!state_.best_checkpoint.empty() && state_.best.step != last_step) {
      model_.load(config_.save_model_path / state_.best_checkpoint, {kWholeModel, Use::kResume});
    }
    model_.upload();
  }

  bool stops_early() const { return should_stop(config_, state_.merits); }

  StepRecord take_step(Prefetcher<StepBatch>& batches, int64_t index) {
    const Stopwatch stopwatch;
    Laps laps(model_.group, breakdown_);
    StepBatch batch = batches.next().value_or(StepBatch());
    ensure(!batch.empty(), "every step has a batch");
    laps.end(&Breakdown::waiting);
    for (const TaskBatch& part : batch) breakdown_ += part.breakdown;
    ++breakdown_.steps;
    StepRecord record = train_step(run_, tasks_, schedule_, std::move(batch), index, laps);
    record.seconds = stopwatch.seconds();
    return record;
  }

  /// Collective.
  void report_epoch(const StepRecord& last) {
    if (breakdown_.steps == 0) return;
    const std::vector<Breakdown> ranks =
        model_.group.gather("breakdown", std::vector{std::exchange(breakdown_, {})});
    metrics_.epoch(last, ranks);
    if (progress_) progress_->clear();
    log_info("A step of epoch {}: {}", last.epoch, describe(ranks));
  }

  void report(const StepRecord& record) {
    metrics_.step(record);
    losses_.push_back(record.loss);
    seconds_ += record.seconds;
    if (progress_) {
      progress_->update(record.step,
                        fmt::format("{}/{}, loss {:.4g}, {:.1f} steps/s", record.step, total_steps_,
                                    record.loss, double(losses_.size()) / seconds_));
    }
    log_debug("Step {}: loss {:.6f}, {:.3f} s, {} edges", record.step, record.loss, record.seconds,
              record.edges);
    if (record.step % epoch_steps_ == 0 || record.step == total_steps_) report_epoch(record);
  }

  void finish_step(const StepRecord& record) {
    const auto due = [&](const std::optional<int64_t>& frequency) {
      return record.step % epoch_steps_ == 0 || record.step == total_steps_ ||
             (frequency && record.step % *frequency == 0);
    };
    const bool validating = !model_.plan.selecting_score.empty();
    const bool saving = !config_.save_model_path.empty() && due(config_.save_model_frequency);
    bool is_best = !validating && saving;
    double merit = validating ? kWorstMerit : static_cast<double>(record.step);
    if (due(config_.eval_frequency) || (validating && saving && config_.topk_model_to_save)) {
      const Evaluation evaluation = evaluate_at(record);
      if (validating) {
        merit = state_.merits.emplace_back(merit_of(model_.plan, evaluation));
        is_best = state_.best.validation.empty() || merit > merit_of(model_.plan, state_.best);
        if (is_best) remember_model(record);
      }
      if (is_best || !validating) state_.best = evaluation;
    }
    if (config_.save_model_path.empty()) return;
    if (is_best || saving || stops_early() || record.signal != 0) save(record, is_best, merit);
    if (record.signal == 0 || record.step == total_steps_) return;
    report_epoch(record);
    if (progress_) progress_->clear();
    model_.group.barrier("stop");
    throw Interrupted(
        record.signal,
        fmt::format("stopped by signal {} after step {}, which is saved. Go on with --resume.",
                    record.signal, record.step));
  }

  Evaluation evaluate_at(const StepRecord& record) {
    Embedders embedders(model_);
    Evaluation evaluation = evaluate(model_, tasks_, embedders);

    evaluation.epoch = record.epoch;
    evaluation.step = record.step;
    metrics_.evaluation(evaluation);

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
      best_rows_.emplace(model_.graph, model_.plan.model.row_widths, config_.scratch_folder());
    model_.download();
    best_rows_->copy_from(model_.rows);
    best_values_ = model_.dense.values;
  }

  void save(const StepRecord& record, bool is_best, double merit) {
    std::string name = fmt::format("epoch-{}", record.epoch);
    if (record.step % epoch_steps_ != 0)
      name += fmt::format("-iter-{}", (record.step - 1) % epoch_steps_);
    const std::filesystem::path folder = config_.save_model_path / name;
    if (is_best) state_.best_checkpoint = name;
    state_.epoch = record.epoch;
    state_.step = record.step;
    if (config_.topk_model_to_save) state_.kept.emplace_back(name, merit);
    run_.save(folder, state_);
    if (!model_.leads()) return;
    if (is_best) mark_best_checkpoint(folder);
    prune_checkpoints(config_, state_, Spare::kNewest);
    if (!std::exchange(has_saved_, true)) save_run_records(model_.plan);
  }

  TrainingRun& run_;
  LoadedModel& model_;
  const JobConfig& config_;
  const Tasks& tasks_;
  MetricsFile& metrics_;
  Schedule schedule_;
  int64_t epoch_steps_;
  int64_t total_steps_ = 0;
  bool has_saved_ = false;
  std::optional<Progress> progress_;
  /// Since the last evaluation.
  std::vector<double> losses_;
  double seconds_ = 0;
  /// Since the epoch began.
  Breakdown breakdown_;

  RunState state_ = run_.start;
  Buffer<float> best_values_;
  std::optional<OwnedRows> best_rows_;
};

}  // namespace

Evaluation train(TrainingRun& run, const Tasks& tasks, MetricsFile& metrics) {
  return Trainer(run, tasks, metrics).run();
}

}  // namespace squall
