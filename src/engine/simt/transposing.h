// Lists edges by their sources, so that a source's gradient is a sum in a fixed order.
//
// Atomic counters give each edge a turn in its source's run. The turns depend on the schedule, so
// each run is then sorted: first in short stretches, by counting the lesser edges, and then across
// the stretches of a long run, by binary searches, in two rounds. All take one thread for each
// edge.
#pragma once

#include "engine/simt/threads.h"

namespace squall::simt {

inline constexpr int kStretchEdges = 128, kLongStretchEdges = 64 * kStretchEdges,
                     kWholeRun = 1 << 30;

struct TakeTurns {
  ConstInts sources;
  Count edges;
  /// The lengths of the runs start at zero.
  Ints lengths, turns;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *edges,
                  [&](int64_t edge) { turns[edge] = atomic_add(lengths[sources[edge]], 1); });
  }
};

/// Items of a scan, which gives each run's offset.
struct RunLengths {
  ConstInts lengths;
  Count runs;
  Ints offsets;

  SQUALL_DEVICE int32_t size() const { return *runs; }
  SQUALL_DEVICE uint64_t value(int32_t run) const { return lengths[run]; }
  SQUALL_DEVICE void put(int32_t run, uint64_t before, uint64_t /*length*/) const {
    offsets[run] = static_cast<int32_t>(before);
  }
  SQUALL_DEVICE void finish(uint64_t total) const { offsets[*runs] = static_cast<int32_t>(total); }
};

struct PlaceEdges {
  ConstInts sources, offsets, turns;
  Count edges;
  Ints out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *edges, [&](int64_t edge) {
      out[offsets[sources[edge]] + turns[edge]] = static_cast<int32_t>(edge);
    });
  }
};

struct SortStretches {
  ConstInts sources, offsets, order;
  Count edges;
  Ints out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *edges, [&](int64_t position) {
      const int32_t edge = order[position], begin = offsets[sources[edge]];
      const int32_t first =
          begin + (static_cast<int32_t>(position) - begin) / kStretchEdges * kStretchEdges;
      const int32_t end = lesser(first + kStretchEdges, offsets[sources[edge] + 1]);
      int32_t place = first;
      for (int32_t i = first; i < end; ++i) place += int{order[i] < edge};
      out[place] = edge;
    });
  }
};

/// Joins a run's sorted stretches of `stretch` edges into ones of `span`, which is a multiple.
struct MergeStretches {
  ConstInts sources, offsets, order;
  Count edges;
  Ints out;
  int32_t stretch = kStretchEdges, span = kWholeRun;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *edges, [&](int64_t position) {
      const int32_t edge = order[position], begin = offsets[sources[edge]];
      int32_t place = begin + (static_cast<int32_t>(position) - begin) / span * span;
      const int32_t end = place + lesser(span, offsets[sources[edge] + 1] - place);
      for (int32_t first = place; first < end; first += stretch) {
        place += first_not(first, lesser(first + stretch, end),
                           [&](int32_t i) { return order[i] < edge; }) -
                 first;
      }
      out[place] = edge;
    });
  }
};

}  // namespace squall::simt
