#pragma once

#include <span>

#include "base/random.h"
#include "engine/kernels/rows.h"

namespace squall {

/// Factors of 0 or 1 / (1 - rate). A node's row depends only on the key and its original id.
Matrix dropout_mask(Key key, std::span<const OriginalId> nodes, int64_t width, double rate);

}  // namespace squall
