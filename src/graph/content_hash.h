// Hashes of a graph's content that do not depend on its partitions, by which a resumed run knows
// its graph. Each item is hashed together with its original id, and the hashes are added up, which
// no order can change.
//
// Labels, splits and the destinations of edges are hashed in full. Features and the sources of
// edges are hashed for an evenly spaced sample of a large type.
#pragma once

#include <bit>
#include <span>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/random.h"
#include "graph/schema.h"

namespace squall {

/// The terms that the items of one type add to its hashes. All ids are original ids.
class ContentTerms {
 public:
  explicit ContentTerms(int64_t items)
      : mask_(static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(items, kMostSampled))) - 1) {}

  bool is_sampled(int64_t id) const { return (id & mask_) == 0; }
  bool counts_in(const ColumnInfo& column, int64_t id) const {
    return !column.is_input() || is_sampled(id);
  }

  /// Only for an item that counts in the column.
  static uint64_t of_row(int64_t id, std::span<const std::byte> row) { return hash_bytes(row, id); }
  static uint64_t of_member(int64_t id) { return Key(id).bits(0); }
  static uint64_t of_dest(int64_t edge, int64_t dest) { return Key(edge).bits(dest); }
  /// Only for an edge that is sampled.
  static uint64_t of_source(int64_t edge, int64_t source) { return Key(~edge).bits(source); }

 private:
  static constexpr int64_t kMostSampled = 1 << 20;

  int64_t mask_;
};

}  // namespace squall
