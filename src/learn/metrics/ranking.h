#pragma once

#include <span>
#include <vector>

#include "config/syntax.h"
#include "learn/metrics/scores.h"

namespace squall {

/// Counts how many of a true edge's negatives score better than it, and how many score the same.
struct Standing {
  double better = 0, equal = 0, negatives = 0;

  /// A NaN on either side counts against the true edge.
  void add(float truth, float score) {
    equal += int{score == truth};
    better += int{!(score <= truth)};
    ++negatives;
  }

  /// The true edge's rank, counting from 1. Ties count half, so a model that scores everything
  /// alike ranks in the middle.
  double rank() const { return 1 + better + equal / 2; }
};

struct RankTally {
  explicit RankTally(std::span<const Metric> metrics)
      : metrics(metrics), sums(metrics.size() + 3) {}

  void add(const Standing& standing);
  /// For the metrics of lists. `hits` are the rising places, from zero, of a source's true
  /// destinations in its list, and `truths` is how many it has.
  void add_list(std::span<const int64_t> hits, int64_t truths);
  void add(const RankTally& other);
  bool empty() const { return sums.back() == 0 && sums[metrics.size() + 1] == 0; }
  /// Returns the value of each metric, with `suffix` added to its name.
  Scores scores(const std::string& suffix) const;

  std::span<const Metric> metrics;
  /// A sum for each metric, followed by the numbers of candidates, of sources with lists, and of
  /// ranked edges.
  std::vector<double> sums;
};

}  // namespace squall
