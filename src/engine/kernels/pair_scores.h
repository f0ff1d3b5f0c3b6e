#pragma once

#include <span>

#include "engine/kernels/pairing.h"
#include "engine/kernels/tensors.h"

namespace squall {

/// Entry (i, j) is the `pair_score` of anchor i and the table's row `candidates[i * count + j]`.
/// `candidates` must live until the backward pass is over.
at::Tensor pair_scores(Pairing pairing, const at::Tensor& anchors, const at::Tensor& table,
                       std::span<const LocalId> candidates, int64_t count);

}  // namespace squall
