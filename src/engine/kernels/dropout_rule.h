#pragma once

#include "base/random.h"

namespace squall {

/// Turns random bits into factors of 0 or 1 / (1 - rate), on the CPU and on devices alike.
class DropoutRule {
 public:
  /// One draw of 64 bits serves this many columns, with 16 bits for each.
  static constexpr int64_t kColumnsInDraw = 4;

  explicit DropoutRule(double rate)
      : threshold_(static_cast<uint64_t>(rate * 65536)),
        kept_(static_cast<float>(1 / (1 - rate))) {}

  constexpr float factor(uint64_t bits, int64_t column) const {
    return kept_ * static_cast<float>((bits >> 16 * (column & 3) & 0xffff) >= threshold_);
  }

 private:
  uint64_t threshold_;
  float kept_;
};

}  // namespace squall
