#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace squall {

uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

struct Hasher::State : XXH3_state_t {};

Hasher::Hasher() : state_(std::make_shared<State>()) { XXH3_64bits_reset(state_.get()); }

void Hasher::add(std::span<const std::byte> bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

uint64_t Hasher::result() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace squall
