// The fused kernels' meaning, in plain ATen.
#pragma once

#include <span>

#include "engine/kernels/pairing.h"
#include "engine/kernels/tensors.h"

namespace squall::reference {

/// For each segment, the mean of its sources.
at::Tensor segment_means(const at::Tensor& table, const Segments& segments);

/// It works on runs of anchors, so that without gradients its memory is bounded.
at::Tensor pair_scores(Pairing pairing, const at::Tensor& anchors, const at::Tensor& table,
                       std::span<const LocalId> candidates, int64_t count);

}  // namespace squall::reference
