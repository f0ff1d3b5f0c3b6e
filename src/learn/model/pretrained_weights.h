// Where a job's language models come from. Only rank 0 reads their files.
#pragma once

#include "cluster/comm/group.h"
#include "config/job_config.h"
#include "learn/models/model.h"
#include "text/pretrained/model_files.h"

namespace squall {

/// Collective. Gives the model's language models their pretrained weights. Rank 0 gets their files.
std::vector<ModelFiles> load_pretrained(Model& model, Group& group);

std::vector<ModelFiles> files_of_pretrained(const ModelSpec& spec);
std::vector<ModelFiles> files_in_checkpoint(const ModelSpec& spec,
                                            const std::filesystem::path& folder);

/// Where `cache_lm_embed` keeps its files.
inline std::filesystem::path text_cache_folder(const JobConfig& config) {
  return config.part_config.parent_path() / "cached_embs";
}

}  // namespace squall
