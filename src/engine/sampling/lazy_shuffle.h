#pragma once

#include <unordered_map>
#include <utility>

#include "base/buffer.h"
#include "base/random.h"

namespace squall {

/// A Fisher-Yates shuffle whose cost follows the positions that are taken, and not their count.
class LazyShuffle {
 public:
  /// Passes the positions below `count` to `take`, in a random order that `key` decides, until
  /// `take` returns false.
  template <typename Take>
  void run(int64_t count, Key key, const Take& take) {
    if (count > kMostPositions) return run_sparsely(count, key, take);
    while (std::ssize(order_) < count) order_.push_back(std::ssize(order_));
    for (int64_t i = 0; i < count; ++i) {
      const int64_t j = moved_.emplace_back(i + key.below(count - i, i));
      if (!take(std::exchange(order_[j], order_[i]))) break;
    }
    for (const int64_t j : moved_) order_[j] = j;
    moved_.clear();
  }

 private:
  static constexpr int64_t kMostPositions = 1 << 12;

  /// Gives the same order, and keeps only the positions that have moved.
  static void run_sparsely(int64_t count, Key key, const auto& take) {
    std::unordered_map<int64_t, int64_t> moved;
    for (int64_t i = 0; i < count; ++i) {
      const auto found = moved.find(i);
      const int64_t j = i + key.below(count - i, i), own = found == moved.end() ? i : found->second;
      if (!take(std::exchange(moved.try_emplace(j, j).first->second, own))) break;
    }
  }

  Buffer<int64_t> order_;
  Buffer<int64_t> moved_;
};

}  // namespace squall
