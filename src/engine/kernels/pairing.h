#pragma once

#include <cstdint>

namespace squall {

/// How two vectors give a score. A distance is negated, so that more is always better.
enum class Pairing : uint8_t {
  kDot,
  kManhattan,
  kEuclidean,
  /// The first halves are real parts and the second imaginary. The sum of the differences' moduli.
  kComplex
};

/// Equal vectors give exactly equal scores.
float pair_score(Pairing pairing, const float* a, const float* b, int64_t width);

}  // namespace squall
