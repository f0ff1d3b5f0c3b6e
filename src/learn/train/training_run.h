#pragma once

#include "learn/model/loaded_model.h"
#include "learn/train/rank_setup.h"

namespace squall {

/// What training holds beside the model: the optimiser, and where the run stands.
struct TrainingRun {
  /// Collective. Gives the model its weights: resumed, restored or new, in that order of
  /// preference. `prefetch` is a group for the thread that makes batches ahead.
  TrainingRun(LoadedModel& model, Group& prefetch, const RankSetup& setup);

  /// Moves the model and the optimiser to the device, if there is one.
  void move_to_device();

  /// Collective. Writes a checkpoint of the model and the optimiser as they stand.
  void save(const std::filesystem::path& folder, const RunState& state);

  LoadedModel& model;
  Group& prefetch;
  const RankSetup& setup;
  Optimiser optimiser;
  /// Where training starts. For a run that is not resumed, only the seed and the batch are set.
  RunState start;
  bool is_resumed = false;

 private:
  void resume();
};

}  // namespace squall
