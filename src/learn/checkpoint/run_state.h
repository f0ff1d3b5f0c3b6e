#pragma once

#include "formats/files/json.h"
#include "learn/metrics/metrics_file.h"

namespace squall {

/// Besides the model and its optimiser, all that is needed to go on as if there had been no break.
/// Every random draw follows from the seed and the step.
///
/// A merit is the validation score that picks the best model, with its sign turned if need be, so
/// that more is always better.
struct RunState {
  int64_t epoch = 0;
  /// Steps since the run began.
  int64_t step = 0;
  int64_t seed = 0;
  int64_t global_batch_size = 0;
  /// Tells the checkpoints of one launch from an earlier launch's in the same folder.
  std::string token;
  /// One more than that of the checkpoints that the folder held when the ranks started.
  int64_t generation = 0;
  Evaluation best;
  /// The name of the best checkpoint so far, or empty.
  std::string best_checkpoint;
  /// The merit of each validation so far.
  std::vector<double> merits;
  /// With `topk_model_to_save`, the run's checkpoints and their merits, oldest first.
  std::vector<std::pair<std::string, double>> kept;
};

/// The fields `epoch`, `step` and `run` of checkpoint.json.
Json describe_run(const RunState& state);
/// Reads those fields back. It throws a Json::exception if they are damaged.
RunState parse_run(const Json& json);

}  // namespace squall
