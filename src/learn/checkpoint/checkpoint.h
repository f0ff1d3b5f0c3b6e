#pragma once

#include "learn/models/model.h"
#include "engine/fetch/learnable_rows.h"
#include "learn/checkpoint/checkpoint_info.h"

namespace squall {

struct Learned {
  Model& model;
  LearnableRows& rows;
};

/// Collective. The folder appears, or is replaced, only once it is whole.
void save_checkpoint(const std::filesystem::path& folder, const Graph& graph, Group& group,
                     Learned learned, const RunState& state);

/// Works on any layout and any partitioning of the same tables.
void load_checkpoint(const std::filesystem::path& folder, const Graph& graph, Learned learned,
                     const ModelParts& parts, bool with_optimiser);

}  // namespace squall
