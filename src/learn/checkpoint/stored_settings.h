// How a checkpoint stands in for the config that it was trained with.
#pragma once

#include <filesystem>

#include "learn/checkpoint/checkpoint_info.h"

namespace squall {

/// Of a training run's settings, those that its checkpoints keep.
std::vector<Setting> settings_to_store(std::span<const Setting> settings);

/// The relations whose links a run, or one that it started from, was trained to predict.
/// It takes the field `trained` of the run's subject.
Words trained_links(const Json& trained);

/// Rejects a flag for `infer` or `embed` that only training uses, unless it repeats what the
/// checkpoint was trained with.
void check_training_flags(const Options& options, const CheckpointInfo& info,
                          std::span<const Setting> given);

/// The settings that `infer` and `embed` take from the checkpoint in `folder`, for the `given` ones
/// to override.
///
/// The spec of the restored `parts` always counts. The rest of the run's config, such as its
/// metrics and `eval_fanout`, counts only if the given settings are no config of their own. They
/// are one if they name a `task`, and either a `cf` or both `model_encoder_type` and `hidden_size`.
std::vector<Setting> stored_settings(const CheckpointInfo& info,
                                     const std::filesystem::path& folder,
                                     std::span<const Setting> given, const ModelParts& parts);

}  // namespace squall
