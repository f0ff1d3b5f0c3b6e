#pragma once

#include <cstdint>

namespace squall {

/// A node's row in the input tables, within its type. Unlike a global id, it does not depend on the
/// partitioning. It has a type of its own so that neither can be passed for the other.
enum class OriginalId : int64_t {};

constexpr int64_t value(OriginalId id) { return static_cast<int64_t>(id); }

}  // namespace squall
