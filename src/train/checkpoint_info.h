// checkpoint.json, which says what a checkpoint holds. docs/formats.md gives its fields.
#pragma once

#include <filesystem>

#include "models/spec.h"

namespace squall {

inline constexpr int kCheckpointFormatVersion = 1;

struct TrainingPosition {
  int64_t epoch = 0;
  /// Steps since the run began.
  int64_t step = 0;
};

void write_checkpoint_info(const std::filesystem::path& folder, const Schema& schema,
                           const ModelSpec& spec, TrainingPosition position, int row_files);

/// Notes which of the checkpoints in its parent folder is the best.
void mark_best_checkpoint(const std::filesystem::path& folder);

/// `path` if it is a checkpoint, or else the best one in it.
std::filesystem::path find_checkpoint(const std::filesystem::path& path);

/// Rejects a checkpoint of another model or of other nodes. Returns its number of row files.
int check_checkpoint(const std::filesystem::path& folder, const Schema& schema,
                     const ModelSpec& spec);

std::filesystem::path dense_file(const std::filesystem::path& folder);
std::filesystem::path rows_file(const std::filesystem::path& folder, int index);

}  // namespace squall
