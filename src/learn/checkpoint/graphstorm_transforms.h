// GraphStorm saves its graph's data_transform_new.json beside its checkpoints. That shows whether
// the features of another graph mean what they meant in training.
#pragma once

#include <filesystem>

#include "learn/checkpoint/model_record.h"

namespace squall {

/// Rejects a graph in which a feature that the `parts` read was transformed otherwise.
void check_graphstorm_transforms(const std::filesystem::path& checkpoint, const Manifest& manifest,
                                 const ModelSpec& spec, const ModelParts& parts);

/// The model that made an imported type's `input_ids`, if the graph's description says.
std::optional<std::string> model_of_padded_tokens(const Manifest& manifest, const NodeType& type);

}  // namespace squall
