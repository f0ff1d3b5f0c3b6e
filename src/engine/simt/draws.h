// Draws the neighbours that engine/sampling/neighbours.cpp draws, in the same order.
//
// That shuffle swaps place i of a list with a random later place, and takes what comes to place i.
// Any one draw can be found without the list, by following its place back through the earlier
// swaps. So the lanes of a warp make 32 draws at once, and keep those that may be shown.
#pragma once

#include "base/random.h"
#include "engine/simt/threads.h"

namespace squall::simt {

/// The position, among `count`, that the shuffle under `key` gives as its draw number `draw`.
SQUALL_DEVICE int64_t shuffled_position(Key key, int64_t count, int64_t draw) {
  int64_t position = draw + key.below(count - draw, draw);
  for (int64_t k = draw - 1; k >= 0; --k) {
    if (k + key.below(count - k, k) == position) position = k;
  }
  return position;
}

/// One relation's edges, by destination, and those of them that a batch must not see.
struct Adjacency {
  DeviceArray<const int64_t> offsets;
  ConstInts sources;
  /// A bit for each edge, if any are hidden.
  DeviceArray<const uint32_t> hidden;
  /// Sorted pairs, each with a destination in its upper half and a source in its lower.
  DeviceArray<const uint64_t> excluded;
  Count excluded_count;
};

/// The edges that enter one node.
class InEdges {
 public:
  SQUALL_DEVICE InEdges(const Adjacency& all, int32_t node)
      : first(all.offsets[node]),
        degree(all.offsets[node + 1] - first),
        all_(all),
        dest_(static_cast<uint64_t>(node) << 32) {
    const int32_t pairs = degree > 0 ? *all.excluded_count : 0;
    begin_ = first_not(0, pairs, [&](int32_t i) { return all.excluded[i] < dest_; });
    end_ =
        first_not(begin_, pairs, [&](int32_t i) { return all.excluded[i] >> 32 == dest_ >> 32; });
  }

  SQUALL_DEVICE bool shows_all() const { return !all_.hidden && begin_ == end_; }

  SQUALL_DEVICE bool shows(int64_t position) const {
    const int64_t edge = first + position;
    if (all_.hidden && (all_.hidden[edge / 32] >> edge % 32 & 1) != 0) return false;
    if (begin_ == end_) return true;
    const uint64_t pair = dest_ | static_cast<uint32_t>(all_.sources[edge]);
    const int32_t at = first_not(begin_, end_, [&](int32_t i) { return all_.excluded[i] < pair; });
    return at == end_ || all_.excluded[at] != pair;
  }

  /// How many are shown, up to `most`. Unless some are excluded, it counts 32 at a time.
  SQUALL_DEVICE int64_t count_shown(int64_t most) const {
    if (shows_all()) return lesser(degree, most);
    int64_t shown = 0;
    for (int64_t i = 0; i < degree && shown < most;) {
      if (begin_ == end_ && (first + i) % 32 == 0 && degree - i >= 32) {
        shown += count_bits(~all_.hidden[(first + i) / 32]);
        i += 32;
      } else {
        shown += int{shows(i++)};
      }
    }
    return lesser(shown, most);
  }

  const int64_t first, degree;

 private:
  const Adjacency& all_;
  uint64_t dest_;
  int32_t begin_ = 0, end_ = 0;
};

/// Items of a scan: how many edges each destination gets. Those that get some become segments.
struct SegmentSizes {
  Adjacency adjacency;
  /// A fanout that takes every neighbour is given as the greatest degree.
  int32_t fanout;
  ConstInts nodes;
  Count dests;
  /// For each destination its segment, or -1. For each segment its destination and its first edge.
  Ints segment_of_dest, dest_of_segment, offsets;
  /// The numbers of segments and of edges.
  Ints totals;

  SQUALL_DEVICE int32_t size() const { return *dests; }

  /// The upper half counts segments, and the lower half edges.
  SQUALL_DEVICE uint64_t value(int32_t dest) const {
    const int64_t taken = InEdges(adjacency, nodes[dest]).count_shown(fanout);
    return taken == 0 ? 0 : uint64_t{1} << 32 | taken;
  }

  SQUALL_DEVICE void put(int32_t dest, uint64_t before, uint64_t value) const {
    const auto segment = static_cast<int32_t>(before >> 32);
    segment_of_dest[dest] = value == 0 ? -1 : segment;
    if (value == 0) return;
    dest_of_segment[segment] = dest;
    offsets[segment] = static_cast<int32_t>(before);
  }

  SQUALL_DEVICE void finish(uint64_t total) const {
    totals[0] = static_cast<int32_t>(total >> 32);
    totals[1] = offsets[static_cast<int32_t>(total >> 32)] = static_cast<int32_t>(total);
  }
};

/// Fills each segment with its edges.
struct DrawEdges {
  Adjacency adjacency;
  int32_t fanout, layer, relation;
  DeviceArray<const Key> key;
  /// The original id of every node of the destinations' type.
  ConstInts originals;
  ConstInts nodes, dest_of_segment, offsets;
  Count segments;
  /// For each edge: its source's global id and, if that is wanted, its row in the relation.
  Ints sources, rows;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_on_warp(thread, *segments, [&](int64_t segment) {
      const int32_t node = nodes[dest_of_segment[segment]], end = offsets[segment + 1];
      const InEdges edges(adjacency, node);
      const bool shuffles = edges.degree > fanout;
      const Key own = shuffles ? key[0].with(layer).with(relation).with(originals[node]) : key[0];
      int32_t next = offsets[segment];
      for (int64_t draw = thread.lane(); next < end; draw += kWarpThreads) {
        const bool is_made =
            draw < (edges.shows_all() ? lesser<int64_t>(edges.degree, fanout) : edges.degree);
        const int64_t position =
            is_made && shuffles ? shuffled_position(own, edges.degree, draw) : draw;
        const bool is_kept = is_made && edges.shows(position);
        const uint32_t kept = ballot(is_kept);
        const int32_t at = next + count_bits(kept & ((1U << thread.lane()) - 1));
        next += count_bits(kept);
        if (!is_kept || at >= end) continue;
        sources[at] = adjacency.sources[edges.first + position];
        if (rows) rows[at] = static_cast<int32_t>(edges.first + position);
      }
    });
  }
};

}  // namespace squall::simt
