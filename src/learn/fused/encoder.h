#pragma once

#include "engine/supply/supply.h"
#include "learn/fused/pass.h"

namespace squall::fused {

/// Runs one stage for each block, starting with `first_stage`. Gives, by node type, a row for each
/// seed, or an undefined value. Past the first stage, the batch's rows are the states so far.
std::vector<Value> encode(const Pass& root, int first_stage, const Supplied& batch,
                          bool skip_last_self);

/// By node type: the width of the features that the first stage reads.
std::vector<int64_t> feature_widths(const Model& model);

}  // namespace squall::fused
