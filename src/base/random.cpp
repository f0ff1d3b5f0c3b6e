// Normal draws come from the Box-Muller transform, which takes both of its uniform numbers from one
// 64-bit draw. A permutation is a Feistel network over the two halves of an index's bits, repeated
// until the result is in range. That always ends, because the cycle of a bijection leads back to
// the index itself. The inverse runs the same rounds backwards.
#include "base/random.h"

#include <cmath>
#include <numbers>
#include <ranges>
#include <utility>

#include "base/error.h"

namespace squall {

std::array<float, 2> Key::normals(uint64_t draw) const {
  const uint64_t random = bits(draw);
  const float above_zero = static_cast<float>((random >> 40) + 1) * 0x1p-24F;
  const float angle = static_cast<float>(random & 0xffffff) * 0x1p-23F * std::numbers::pi_v<float>;
  const float radius = std::sqrt(-2 * std::log(above_zero));
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

Permutation::Permutation(Key key, int64_t size) : size_(size) {
  while (half_bits_ < 31 && (int64_t{1} << (2 * half_bits_)) < size) ++half_bits_;
  for (size_t round = 0; round < round_keys_.size(); ++round) round_keys_[round] = key.bits(round);
}

int64_t Permutation::operator()(int64_t index) const {
  ensure(index >= 0 && index < size_, "a permuted index is in range");
  const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
  do {
    uint64_t left = static_cast<uint64_t>(index) >> half_bits_;
    uint64_t right = index & mask;
    for (const uint64_t round_key : round_keys_) {
      left = std::exchange(right, left ^ (mix(right + round_key) & mask));
    }
    index = static_cast<int64_t>((left << half_bits_) | right);
  } while (index >= size_);
  return index;
}

int64_t Permutation::inverse(int64_t image) const {
  ensure(image >= 0 && image < size_, "a permuted index is in range");
  const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
  do {
    uint64_t left = static_cast<uint64_t>(image) >> half_bits_;
    uint64_t right = image & mask;
    for (const uint64_t round_key : std::views::reverse(round_keys_)) {
      right = std::exchange(left, right ^ (mix(left + round_key) & mask));
    }
    image = static_cast<int64_t>((left << half_bits_) | right);
  } while (image >= size_);
  return image;
}

}  // namespace squall
