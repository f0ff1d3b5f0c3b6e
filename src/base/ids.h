// A node has four ids. The raw id is the user's own; the other three count within the node's type.
// The original id, which squall/ids.h declares, keys all random draws, because it does not depend
// on the partitioning.
#pragma once

#include <cstdint>

#include "squall/ids.h"

namespace squall {

/// The node's place once nodes are ordered by partition. Each partition owns one range.
enum class GlobalId : int64_t {};

/// The node's place in one batch.
using LocalId = int32_t;

constexpr int64_t value(GlobalId id) { return static_cast<int64_t>(id); }

}  // namespace squall
