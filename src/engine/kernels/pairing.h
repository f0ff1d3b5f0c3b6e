#pragma once

#include <cstdint>

namespace squall {

/// How two vectors give a score. A distance is negated, so that more is always better.
enum class Pairing : uint8_t {
  kDot,
  kManhattan,
  kEuclidean,
  /// The vectors are complex, with real parts in the first half and imaginary parts in the second.
  /// The distance is the sum of the moduli of their differences.
  kComplex
};

/// Scores one pair of vectors. Pairs that hold equal values get exactly equal scores.
float pair_score(Pairing pairing, const float* a, const float* b, int64_t width);

}  // namespace squall
