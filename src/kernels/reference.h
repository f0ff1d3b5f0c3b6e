// The fused kernels' meaning, in plain ATen.
#pragma once

#include <span>

#include "kernels/pairing.h"
#include "kernels/tensors.h"

namespace squall::reference {

/// Each of `rows` destinations gets the mean of its sources, or zeros.
at::Tensor segment_mean(const at::Tensor& table, const Segments& segments, int64_t rows);

at::Tensor pair_scores(Pairing pairing, const at::Tensor& anchors, const at::Tensor& table,
                       std::span<const LocalId> candidates, int64_t count);

}  // namespace squall::reference
