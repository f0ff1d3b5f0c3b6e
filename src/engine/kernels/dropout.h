#pragma once

#include <span>

#include "base/random.h"
#include "engine/kernels/rows.h"

namespace squall {

/// Returns a row for each node, whose entries are 0 or 1 / (1 - rate). A node's row depends only on
/// the key and the node's original id, so every rank makes the same one.
Matrix dropout_mask(Key key, std::span<const OriginalId> nodes, int64_t width, double rate);

}  // namespace squall
