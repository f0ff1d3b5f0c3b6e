#pragma once

#include <span>

namespace squall {

/// How a true edge's score stands among its negatives'.
struct Standing {
  double better = 0;
  double equal = 0;

  /// `scores` start with the true edge's. A NaN on either side counts against the true edge.
  void add(std::span<const float> scores) {
    for (const float score : scores.subspan(1)) {
      equal += int{score == scores.front()};
      better += int{!(score <= scores.front())};
    }
  }

  /// From 1. Ties count half, so a model that scores everything alike ranks in the middle.
  double rank() const { return 1 + better + equal / 2; }
};

}  // namespace squall
