// Slow, plain versions of the fused kernels, written in ATen. They define what those must compute.
#pragma once

#include <span>

#include "engine/kernels/pairing.h"
#include "engine/kernels/tensors.h"

namespace squall::reference {

/// Returns, for each segment, the mean of its sources' rows.
at::Tensor segment_means(const at::Tensor& table, const Segments& segments);

/// Computes what the fused `pair_scores` does. It takes the anchors a run at a time, so that its
/// memory is bounded when no gradient is needed.
at::Tensor pair_scores(Pairing pairing, const at::Tensor& anchors, const at::Tensor& table,
                       std::span<const LocalId> candidates, int64_t count);

}  // namespace squall::reference
