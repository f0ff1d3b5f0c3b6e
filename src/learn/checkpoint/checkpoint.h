#pragma once

#include "learn/checkpoint/agreement.h"
#include "learn/checkpoint/checkpoint_info.h"
#include "learn/models/optimiser.h"
#include "text/pretrained/model_files.h"

namespace squall {

/// All that training changes, as one rank holds it.
struct Learned {
  Model& model;
  const OwnedRows& rows;
  /// Saving needs it. If it is null, loading passes over the optimiser's state.
  Optimiser* optimiser = nullptr;
  /// Rank 0 needs these to save: the files of each of the model's language models.
  std::span<const ModelFiles> model_files;
};

/// Collective. Of the `info`, the caller gives the config, the class names and the run. The folder
/// appears, or is replaced, only once it is whole.
void save_checkpoint(const std::filesystem::path& folder, const Graph& graph, Group& group,
                     const Learned& learned, CheckpointInfo info);

/// Replaces what a checkpoint says of its run, and leaves its weights.
void update_checkpoint(const std::filesystem::path& folder, const RunState& state);

/// Rejects a checkpoint that does not suit the model and the graph, or that lacks a file. It reads
/// only the description and the files' indices.
CheckpointInfo check_checkpoint(const std::filesystem::path& folder, const Manifest& manifest,
                                const ModelSpec& spec, const Restoring& restoring);

/// Collective. Works on any layout, and finds learnable rows by raw id if the nodes have changed.
CheckpointInfo load_checkpoint(const std::filesystem::path& folder, const Graph& graph,
                               Group& group, const Learned& learned, const Restoring& restoring);

}  // namespace squall
