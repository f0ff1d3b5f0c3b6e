// The one training loop. Other threads prepare batches ahead, while this one computes.
// After a step, the loop evaluates, saves and stops as the config says.
//
// Every rank takes each of those decisions from the same numbers, which have been summed over all
// ranks. So the ranks stay in step without a leader.
//
// A step that is to be saved is saved before its evaluation, which may be long, and may be where
// the job is killed. The checkpoint says that the evaluation is due, so a resumed run makes it
// first.
#include "learn/train/trainer.h"

#include <cmath>
#include <csignal>
#include <numeric>

#include "base/log.h"
#include "base/progress.h"
#include "base/text.h"
#include "learn/buckets/job_buckets.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/memory/memory_report.h"
#include "learn/train/device_check.h"
#include "learn/train/run_history.h"
#include "learn/train/step_source.h"
#include "learn/train/stepper.h"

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
    total_steps_ = last_step(config_, epoch_steps_);
    state_.steps_in_epoch = epoch_steps_;
    if (stops_early()) total_steps_ = state_.step;
    if (schedule_.phase(0).side != tasks[0]->plan.side && total_steps_ <= epoch_steps_ / 2 &&
        (saves() || config_.writes_results())) {
      reject("glem would end before it trains the side that predicts. That takes over {} steps.",
             epoch_steps_ / 2);
    }
  }

  Evaluation run() {
    log_info("Training on {} targets: {} steps of {}", schedule_.items(), total_steps_,
             state_.global_batch_size);
    const int64_t first = run_.start.step;
    if (first < total_steps_) fill_cache(run_, tasks_, schedule_);
    move_and_check(first);
    model_.use_cached_texts(/*with_tuned=*/!schedule_.phase(first).tunes_text);
    if (state_.is_evaluation_due) {
      conclude_step(/*evaluating=*/true, /*keeping=*/true);
      if (stops_early()) total_steps_ = first;
    }
    if (first < total_steps_ && saves() && model_.leads())
      remove_end_of_run(config_.save_model_path);
    StepSource batches(run_, tasks_, schedule_, stepper_ ? stepper_->drawer() : Drawer::kHost,
                       first, total_steps_, [this](int64_t step) { return next_break(step); });
    if (model_.leads() && config_.logging_level <= LogLevel::kInfo) {
      progress_.emplace("Training", first, total_steps_, run_.setup.on_terminal);
    }
    for (int64_t index = first; index < total_steps_; ++index) {
      start_step(batches, index);
      const std::optional<StepRecord> settled = finish_steps(index + 1);
      if (!settled) continue;
      const StepRecord& record = *settled;
      if (record.step == next_break(record.step)) batches.pause();
      finish_step(record);
      if (!stops_early() || record.step == total_steps_) continue;
      batches.settle();
      report_epoch(record);
      log_info("Stopping early: validation no longer improves");
      total_steps_ = record.step;
    }
    stepper_.reset();
    if (model_.leads()) prune_checkpoints(config_, state_, Spare::kNone);
    if (has_saved_best_ && !std::filesystem::exists(best_folder() / kCheckpointInfoFile))
      fail("the best checkpoint, {}, was removed while the run went on", best_folder().string());
    if (config_.writes_results())
      return_to_best(first < total_steps_ ? total_steps_ : run_.loaded_step);
    return state_.best;
  }

 private:
  bool saves() const { return !config_.save_model_path.empty(); }
  bool validates() const { return !model_.plan.selecting_score.empty(); }
  bool evaluates() const { return validates() || model_.plan.eval_count(Split::kTest) > 0; }
  std::filesystem::path best_folder() const {
    return config_.save_model_path / state_.best_checkpoint;
  }

  /// The model has the weights of `held_step`.
  void return_to_best(int64_t held_step) {
    model_.download();
    if (best_rows_) {
      model_.dense.values = best_values_;
      model_.rows.copy_from(*best_rows_);
    } else if (!state_.best_checkpoint.empty() && state_.best.step != held_step) {
      const auto info = model_.load(best_folder(), {kWholeModel, Use::kResume});
      if (!info || info->run.step != state_.best.step)
        reject("{} is no longer this run's best checkpoint", best_folder().string());
    }
    model_.upload();
  }

  /// Sends what has been saved to any buckets. Only the best checkpoint is read again, and this
  /// step's may yet become that.
  void push() const {
    run_.setup.buckets->push();
    run_.setup.buckets->release_checkpoints({state_.best_checkpoint, checkpoint_name()});
  }

  bool stops_early() const { return should_stop(config_, state_); }

  /// Collective.
  void move_and_check(int64_t first) {
    const bool steps = first < total_steps_;
    std::optional<StepCheck> step_check;
    if (steps && model_.device) step_check.emplace(run_, tasks_, schedule_, first);
    const EmbeddingCheck embedding_check(model_);
    run_.move_to_device();
    if (steps) stepper_ = std::make_unique<Stepper>(run_, tasks_, schedule_);
    if (step_check) step_check->compare(stepper_->drawer());
    embedding_check.compare();
  }

  void start_step(StepSource& batches, int64_t index) {
    if (stepper_->unfinished() == 0) since_last_record_ = {};
    Laps laps(model_.group, breakdown_);
    StepBatch batch = batches.next();
    laps.end(&Breakdown::waiting);
    for (const TaskBatch& part : batch) breakdown_ += part.breakdown;
    ++breakdown_.steps;
    stepper_->start(std::move(batch), index, laps);
  }

  /// Reports the steps that the device has had time for. If something may follow this `step`, or a
  /// signal has come, it finishes them all, and gives the last one's record.
  std::optional<StepRecord> finish_steps(int64_t step) {
    const bool is_due_now = step == next_pause(step);
    StepRecord record;
    int signal = 0;
    while (stepper_->unfinished() > (is_due_now || signal != 0 ? 0 : stepper_->lead())) {
      Laps laps(model_.group, breakdown_);
      record = stepper_->finish(laps);
      record.seconds = std::exchange(since_last_record_, {}).seconds();
      if (signal != SIGTERM && record.signal != 0) signal = record.signal;
      report(record);
    }
    record.signal = signal;
    return stepper_->unfinished() == 0 ? std::optional(record) : std::nullopt;
  }

  bool is_due(int64_t step, const std::optional<int64_t>& frequency) const {
    return step % epoch_steps_ == 0 || step == total_steps_ ||
           (frequency && step % *frequency == 0);
  }

  /// The first step, from this one on, that an evaluation or a checkpoint is due after.
  int64_t next_pause(int64_t step) const {
    const auto next = [&](std::optional<int64_t> frequency) {
      return frequency ? step + (*frequency - step % *frequency) % *frequency : total_steps_;
    };
    return std::min({total_steps_, next(epoch_steps_), next(config_.eval_frequency),
                     next(saves() ? config_.save_model_frequency : std::nullopt)});
  }

  /// The same, if there is anything to evaluate or save. Reading ahead must then give way.
  int64_t next_break(int64_t step) const {
    return saves() || evaluates() ? next_pause(step) : total_steps_;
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
    watch_memory(model_.plan, model_.memory);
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
    state_.epoch = record.epoch;
    state_.step = record.step;
    const bool saving = saves() && is_due(record.step, config_.save_model_frequency);
    const bool evaluating = is_due(record.step, config_.eval_frequency) ||
                            (validates() && saving && config_.topk_model_to_save);
    const int signal = saves() ? record.signal : 0;
    state_.is_evaluation_due = evaluating && evaluates();
    if (state_.is_evaluation_due && signal != 0) stop(signal);
    if (state_.is_evaluation_due && saving) {
      save();
      push();
    }
    conclude_step(evaluating, saving || signal != 0);
    if (signal != 0 && record.step != total_steps_) stop(signal);
    // Rank 0 may be long at its files, and a device's ring does not wait as patiently as the group.
    if (saves() && stepper_->lead() > 0) model_.group.barrier("files");
  }

  /// Evaluates the step if asked to, and settles whether it has a checkpoint and is the best.
  void conclude_step(bool evaluating, bool keeping) {
    bool is_best = !validates() && keeping;
    double merit = validates() ? kWorstMerit : static_cast<double>(state_.step);
    if (evaluating) {
      const Evaluation evaluation = evaluate_step();
      if (validates()) {
        merit = merit_of(model_.plan, evaluation);
        if (state_.merits.empty()) warn_if_undefined(evaluation);
        add_merit(config_, state_, merit);
        is_best = state_.best.validation.empty() || merit > merit_of(model_.plan, state_.best);
        if (is_best) remember_model();
      }
      if (is_best || !validates()) state_.best = evaluation;
    }
    state_.is_evaluation_due = false;
    if (saves() && (is_best || keeping || stops_early())) keep(is_best, merit);
    if (evaluating || keeping) push();
  }

  void warn_if_undefined(const Evaluation& evaluation) const {
    const std::string& name = model_.plan.selecting_score;
    const auto index = find_named(evaluation.validation, name);
    if (!index || !std::isnan(evaluation.validation[*index].value)) return;
    log_warning(
        "{} is undefined on the validation split, which may hold only one class. So the last model "
        "counts as the best, unless another eval_metric comes first.",
        name);
  }

  [[noreturn]] void stop(int signal) {
    if (saved_step_ != state_.step) save();
    report_epoch({.epoch = state_.epoch, .step = state_.step});
    push();
    if (progress_) progress_->clear();
    model_.group.barrier("stop");
    throw Interrupted(
        signal,
        fmt::format("stopped by signal {} after step {}, which is saved. Go on with --resume.",
                    signal, state_.step));
  }

  Evaluation evaluate_step() {
    Evaluation evaluation;
    if (stepper_ &&
        model_.plan.eval_count(Split::kValidation) + model_.plan.eval_count(Split::kTest) > 0)
      stepper_->release();
    try {
      Embedders embedders(model_);
      evaluation = evaluate(model_, tasks_, embedders);
    } catch (const Interrupted& interruption) {
      if (!saves()) throw;
      stop(interruption.signal);
    }
    evaluation.epoch = state_.epoch;
    evaluation.step = state_.step;
    metrics_.evaluation(evaluation);

    Words facts;
    if (const auto steps = static_cast<double>(losses_.size()); steps > 0) {
      facts.push_back(fmt::format("loss {:.4f}, {:.0f} ms a step",
                                  std::reduce(losses_.begin(), losses_.end()) / steps,
                                  1000 * seconds_ / steps));
    }
    if (std::string scores = describe(evaluation); !scores.empty())
      facts.push_back(std::move(scores));
    if (progress_) progress_->clear();
    log_info("Epoch {}, step {}: {}", state_.epoch, state_.step, join(facts, ", "));
    losses_.clear();
    seconds_ = 0;
    return evaluation;
  }

  /// Without checkpoints to go back to, the best model is kept here, with its rows on disk.
  void remember_model() {
    if (!config_.writes_results() || saves() || state_.step == total_steps_) {
      best_rows_.reset();
      return;
    }
    if (!best_rows_) {
      best_rows_.emplace(model_.graph, model_.plan.model.row_widths,
                         RowHome{model_.disk, config_.scratch_folder()});
    }
    model_.download();
    best_rows_->copy_from(model_.rows);
    best_values_ = model_.dense.values;
  }

  std::string checkpoint_name() const {
    if (state_.step % epoch_steps_ == 0) return fmt::format("epoch-{}", state_.epoch);
    return fmt::format("epoch-{}-iter-{}", state_.epoch, (state_.step - 1) % epoch_steps_);
  }

  /// Collective. Makes the step's checkpoint, or brings the one that it has up to date.
  void save() {
    const std::filesystem::path folder = config_.save_model_path / checkpoint_name();
    if (std::exchange(saved_step_, state_.step) != state_.step) {
      run_.save(folder, state_);
    } else if (model_.leads()) {
      update_checkpoint(folder, state_);
    }
    if (model_.leads() && !std::exchange(has_saved_, true)) save_run_records(model_.plan);
  }

  /// Collective.
  void keep(bool is_best, double merit) {
    if (is_best) state_.best_checkpoint = checkpoint_name();
    if (config_.topk_model_to_save) state_.kept.emplace_back(checkpoint_name(), merit);
    save();
    if (!model_.leads()) return;
    if (is_best) mark_best_checkpoint(best_folder());
    has_saved_best_ = has_saved_best_ || is_best;
    prune_checkpoints(config_, state_, Spare::kNewest);
  }

  TrainingRun& run_;
  LoadedModel& model_;
  const JobConfig& config_;
  const Tasks& tasks_;
  MetricsFile& metrics_;
  Schedule schedule_;
  std::unique_ptr<Stepper> stepper_;
  Stopwatch since_last_record_;
  int64_t epoch_steps_;
  int64_t total_steps_ = 0;
  int64_t saved_step_ = run_.loaded_step;
  /// These two are only rank 0's, and are about this launch.
  bool has_saved_ = false, has_saved_best_ = false;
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
