#pragma once

#include <span>
#include <vector>

#include "config/syntax.h"
#include "learn/metrics/scores.h"

namespace squall {

/// How a true edge's score stands among its negatives'.
struct Standing {
  double better = 0, equal = 0, negatives = 0;

  /// A NaN on either side counts against the true edge.
  void add(float truth, float score) {
    equal += int{score == truth};
    better += int{!(score <= truth)};
    ++negatives;
  }

  /// `scores` start with the true edge's.
  void add(std::span<const float> scores) {
    for (const float score : scores.subspan(1)) add(scores.front(), score);
  }

  /// From 1. Ties count half, so a model that scores everything alike ranks in the middle.
  double rank() const { return 1 + better + equal / 2; }
};

struct RankTally {
  explicit RankTally(std::span<const Metric> metrics)
      : metrics(metrics), sums(metrics.size() + 2) {}

  void add(const Standing& standing);
  void add(const RankTally& other);
  bool empty() const { return sums.back() == 0; }

  /// `suffix` follows each name.
  Scores scores(const std::string& suffix) const;

  std::span<const Metric> metrics;
  /// For each metric; then the lengths of the lists, and their number.
  std::vector<double> sums;
};

}  // namespace squall
