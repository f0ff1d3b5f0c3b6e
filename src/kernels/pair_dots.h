#pragma once

#include <span>

#include "kernels/tensors.h"

namespace squall {

/// Entry (i, j) is anchor i dotted with the table's row `candidates[i * count + j]`. Equal rows
/// give exactly equal entries. `candidates` must live until the backward pass is over.
at::Tensor pair_dots(const at::Tensor& anchors, const at::Tensor& table,
                     std::span<const LocalId> candidates, int64_t count);

}  // namespace squall
