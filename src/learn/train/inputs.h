// Getting a sample's inputs from other ranks in as few bytes as can be.
#pragma once

#include "learn/train/schedule.h"

namespace squall {

/// If the sample's first `stage` allows it, has other ranks sum the rows that it would average.
void use_partial_sums(const Job& job, int stage, Sample& sample);

/// Collective. `cache_hot_features` for the job's tasks.
FeatureCache fill_cache(const Job& job, const Tasks& tasks, const Schedule& schedule);

}  // namespace squall
