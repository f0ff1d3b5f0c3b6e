#pragma once

#include "learn/model/loaded_model.h"
#include "learn/train/rank_setup.h"
#include "learn/train/step_queue.h"

namespace squall {

/// What training holds beside the model: the optimiser, and where the run stands.
struct TrainingRun {
  /// Collective. Gives the model its weights: resumed, restored or new, in that order of
  /// preference. The groups are for the threads that make batches ahead.
  TrainingRun(LoadedModel& model, PrefetchGroups& prefetch_groups, const RankSetup& setup);

  /// What this rank has sent through all its groups.
  int64_t bytes_sent() const;

  /// Collective. Moves the model and the optimiser to the device, if there is one.
  void move_to_device();

  /// Collective. Writes a checkpoint of the model and the optimiser as they stand.
  void save(const std::filesystem::path& folder, const RunState& state);

  LoadedModel& model;
  PrefetchGroups& prefetch_groups;
  /// The first of them.
  Group& prefetch;
  const RankSetup& setup;
  Optimiser optimiser;
  /// Tells this run from others, however often it is resumed. Only rank 0's is stored. It is empty
  /// if the run's checkpoints have none.
  std::string id;
  /// Where training starts.
  RunState start;
  bool is_resumed = false;
  /// The step whose weights the model starts with. It is before `start.step` only if the run has
  /// ended and has removed its last checkpoint.
  int64_t loaded_step = 0;

 private:
  /// Collective. The path is empty if there is nothing to resume.
  std::filesystem::path find_newest() const;
  void resume(const std::filesystem::path& folder);
  void take_up_best() const;
};

}  // namespace squall
