#pragma once

#include <deque>

#include "learn/train/step.h"

namespace squall {

/// Takes a run's steps, on the CPU or on its device. A fused step is only queued when it starts, so
/// that the device has the next one in hand when it ends. Its record comes later.
class Stepper {
 public:
  /// Collective. The model has moved to its device, if it has one.
  Stepper(TrainingRun& run, const Tasks& tasks, const Schedule& schedule);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  ~Stepper();

  /// Who draws the samples of the batches that `start` takes.
  Drawer drawer() const { return drawer_; }

  /// Collective, on the model's group.
  void start(StepBatch batch, int64_t index, Laps& laps);

  /// How many steps have started and not finished, and how many should stay so between steps.
  size_t unfinished() const { return started_.size(); }
  size_t lead() const;

  /// The record of the oldest unfinished step. It fails if the loss is not finite. The model may
  /// then be spoiled, so it must not be saved or used while any step is unfinished.
  StepRecord finish(Laps& laps);

  /// Frees the device's working memory until the next step.
  void release();

 private:
  struct Fused;

  TrainingRun& run_;
  const Tasks& tasks_;
  const Schedule& schedule_;
  Drawer drawer_ = Drawer::kHost;
  std::unique_ptr<Fused> fused_;
  /// The host updates their rows, so each step must end before the next starts.
  std::vector<int> types_on_host_;
  std::deque<std::function<StepRecord()>> started_;
};

}  // namespace squall
