#pragma once

#include <bit>

#include "engine/batches/residency_plan.h"

namespace squall {

/// Gives the host's nodes of one type their slots, as `ResidentFeatures` describes them. The copied
/// nodes are numbered in the order of their ids, and then the sharded ones. It takes three bits for
/// each node. Safe to read from any thread.
class Slots {
 public:
  /// `heat` has a number for each node. It is read only if the shares are split.
  Slots(const FeatureShares& shares, std::span<const float> heat);

  /// Collective. Only the first rank of each host estimates the heat, and it tells the others.
  static Slots agreed(const Graph& graph, Group& group, const Fanouts& fanouts, int type,
                      const FeatureShares& shares);

  /// Takes a node's index on the host. The result is negative if the node is cold.
  int32_t of(int64_t index) const {
    if (words_.empty()) return is_cold_ ? -1 : static_cast<int32_t>(index);
    const Word& word = words_[index / 64];
    const uint64_t bit = uint64_t{1} << index % 64;
    for (const int kind : {kCopied, kSharded}) {
      if ((word.bits[kind] & bit) != 0)
        return word.first[kind] + std::popcount(word.bits[kind] & (bit - 1));
    }
    return -1;
  }

 private:
  static constexpr int kCopied = 0, kSharded = 1;

  /// For each kind: which of 64 nodes are of it, and the first slot that they have.
  struct Word {
    std::array<uint64_t, 2> bits;
    std::array<int32_t, 2> first;
  };

  explicit Slots(bool is_cold) : is_cold_(is_cold) {}

  /// Empty if all the nodes are of one kind.
  Buffer<Word> words_;
  bool is_cold_;
};

}  // namespace squall
