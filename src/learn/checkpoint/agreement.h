// Whether the weights of a checkpoint mean in a job what they meant in training.
#pragma once

#include <filesystem>

#include "config/job_config.h"
#include "learn/checkpoint/model_record.h"

namespace squall {

/// What a checkpoint is loaded for. Each use asks for closer agreement than the one before.
enum class Use : uint8_t {
  /// A new run starts from its weights, and may have another task or loss.
  kFineTune,
  kEmbed,
  kInfer,
  /// Its own run goes on, and so needs the graph that it was trained on.
  kResume
};

/// What is taken from a checkpoint, and for what.
struct Restoring {
  ModelParts parts = kWholeModel;
  Use use = Use::kResume;
  /// The largest share of a type's nodes whose learnable rows the checkpoint may lack.
  double most_new_share = 0.5;
};

/// For the checkpoint that the config gives as `restore_model_path`.
Restoring restoring_of(const JobConfig& config);

/// Compares the `stored` record of the checkpoint in `folder` with the `wanted` one of this job,
/// and rejects the first difference that matters, naming its option.
void check_agreement(const Json& stored, const Json& wanted, const Restoring& restoring,
                     const std::filesystem::path& folder);

/// Makes the same check on the few options that others depend on, before there is a plan. Otherwise
/// the error would be about an option that the user never gave.
void check_main_options(const Json& stored, const JobConfig& config,
                        const std::filesystem::path& folder);

/// Whether the checkpoint has learnable rows for the type, and they must be found by raw id.
bool has_rows_in_another_order(const Json& stored, const NodeType& type);

}  // namespace squall
