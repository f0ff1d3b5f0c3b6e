// GraphStorm's checkpoints: model.bin, and TYPE/sparse_emb_N.pt in the order of DGL's partitioned
// ids.
#pragma once

#include "learn/checkpoint/checkpoint.h"

namespace squall {

inline constexpr const char* kGraphStormModelFile = "model.bin";

bool is_graphstorm_checkpoint(const std::filesystem::path& folder);

/// The part that each of its dense parameters belongs to.
std::vector<ModelPart> graphstorm_parts(const std::filesystem::path& folder);

/// Rejects a checkpoint of another model, and learnable rows for a graph that was not imported.
void check_graphstorm_checkpoint(const std::filesystem::path& folder, const Schema& schema,
                                 const ModelSpec& spec, const ModelParts& parts);

/// The optimiser's state is not read.
void load_graphstorm_checkpoint(const std::filesystem::path& folder, const Graph& graph,
                                const Learned& learned, const ModelParts& parts);

}  // namespace squall
