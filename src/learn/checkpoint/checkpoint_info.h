// checkpoint.json, which says what a checkpoint holds. docs/formats.md gives its fields.
#pragma once

#include <filesystem>
#include <map>

#include "learn/models/parameters.h"
#include "learn/metrics/metrics_file.h"

namespace squall {

inline constexpr int kCheckpointFormatVersion = 1;

inline constexpr const char* kCheckpointInfoFile = "checkpoint.json";

/// By a decoder's scope: what its classes are called, if the labels were text.
using ClassNames = std::map<std::string, std::vector<std::string>>;

/// Besides the model, all that is needed to go on as if there had been no break. Every random draw
/// follows from the seed and the step.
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
  ClassNames class_names;
  /// The merit of each validation so far. More is better.
  std::vector<double> merits;
  /// With `topk_model_to_save`: the run's checkpoints and their merits, oldest first.
  std::vector<std::pair<std::string, double>> kept;
};

/// Gives nothing for a folder that is not a checkpoint that can be resumed.
std::optional<RunState> read_run_state(const std::filesystem::path& folder);

/// The checkpoint in `folder` that was written last, or empty. With a `token`, only that launch's
/// count.
std::filesystem::path newest_checkpoint(const std::filesystem::path& folder,
                                        const std::string& token);

void write_checkpoint_info(const std::filesystem::path& folder, const Schema& schema,
                           const ModelSpec& spec, const RunState& state, int row_files);

/// Notes which of the checkpoints in its parent folder is the best.
void mark_best_checkpoint(const std::filesystem::path& folder);

/// `path` if it is a checkpoint, or else the best one in it.
std::filesystem::path find_checkpoint(const std::filesystem::path& path);

/// Rejects a checkpoint of another model or of other nodes. Returns its number of row files.
int check_checkpoint(const std::filesystem::path& folder, const Schema& schema,
                     const ModelSpec& spec, const ModelParts& parts);

std::filesystem::path dense_file(const std::filesystem::path& folder);
std::filesystem::path rows_file(const std::filesystem::path& folder, int index);

}  // namespace squall
