// Finding checkpoints in the folder of a run, its `save_model_path`.
#pragma once

#include <filesystem>
#include <string>

namespace squall {

/// The checkpoint in `folder` that was written last, or an empty path. With a `token`, only those
/// of that launch count.
std::filesystem::path newest_checkpoint(const std::filesystem::path& folder,
                                        const std::string& token);

/// Notes in the parent of a checkpoint's `folder` that this checkpoint is the best.
void mark_best_checkpoint(const std::filesystem::path& folder);

/// Gives `path` if it is a checkpoint, or else the best one in it.
std::filesystem::path find_checkpoint(const std::filesystem::path& path);

}  // namespace squall
