// Counter-based random numbers: a draw is a hash of what it is for, so it does not depend on which
// rank or thread makes it, or on what was drawn before. The mixer is SplitMix64's (Steele, Lea and
// Flood, 2014). Changing anything here changes every split, sample and initial weight.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace squall {

constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

/// Names one purpose of random numbers. Keys for narrower purposes are derived from it with `with`.
/// A key never changes, so the same key and `draw` always give the same number.
class Key {
 public:
  constexpr explicit Key(uint64_t seed) : state_(mix(seed + kGolden)) {}

  /// Derives an independent key for one epoch, layer, node or the like.
  constexpr Key with(uint64_t part) const { return Key(state_ ^ mix(part + kOffset)); }

  /// Derives an independent key for one purpose or name.
  constexpr Key with(std::string_view name) const {
    Key key = with(name.size());
    for (const char c : name) key = key.with(static_cast<unsigned char>(c));
    return key;
  }

  constexpr uint64_t bits(uint64_t draw) const { return mix(state_ + (draw + 1) * kGolden); }

  /// Uniform over [0, bound).
  constexpr int64_t below(int64_t bound, uint64_t draw) const {
    return static_cast<int64_t>((static_cast<__uint128_t>(bits(draw)) * bound) >> 64);
  }

  /// Uniform over [0, 1).
  constexpr double uniform(uint64_t draw) const {
    return static_cast<double>(bits(draw) >> 11) * 0x1p-53;
  }

  /// Two independent standard normal numbers.
  std::array<float, 2> normals(uint64_t draw) const;

 private:
  static constexpr uint64_t kGolden = 0x9e3779b97f4a7c15ULL;
  static constexpr uint64_t kOffset = 0xd1b54a32d192ed03ULL;
  uint64_t state_;
};

/// A keyed shuffle of [0, size) that stores no table. It is a Feistel network, which is a bijection
/// whatever its round function, over the next power of four. The network is applied again until the
/// result falls in range (Black and Rogaway, 2002).
class Permutation {
 public:
  Permutation(Key key, int64_t size);
  int64_t operator()(int64_t index) const;
  int64_t inverse(int64_t image) const;

 private:
  std::array<uint64_t, 6> round_keys_{};
  int64_t size_;
  int half_bits_ = 1;
};

}  // namespace squall
