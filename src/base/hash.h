#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace squall {

/// XXH3 of the bytes. Pass an earlier result as `seed` to chain pieces.
uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

}  // namespace squall
