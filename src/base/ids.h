// A node has four ids. The raw id is the user's own; the other three count within the node's type.
#pragma once

#include <cstdint>

namespace squall {

/// The node's row in the input tables. It does not depend on the partitioning, so it keys all
/// random draws and the rows of a checkpoint.
enum class OriginalId : int64_t {};

/// The node's place once nodes are ordered by partition. Each partition owns one range.
enum class GlobalId : int64_t {};

/// The node's place in one batch.
using LocalId = int32_t;

constexpr int64_t value(OriginalId id) { return static_cast<int64_t>(id); }
constexpr int64_t value(GlobalId id) { return static_cast<int64_t>(id); }

}  // namespace squall
