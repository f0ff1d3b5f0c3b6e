#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace squall {

/// XXH3 of the bytes. Pass an earlier result as `seed` to chain pieces.
uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

/// Hashes bytes that arrive in pieces. The result is `hash_bytes` of all the pieces joined,
/// wherever they were cut.
class Hasher {
 public:
  Hasher();
  void add(std::span<const std::byte> bytes);
  uint64_t result() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace squall
