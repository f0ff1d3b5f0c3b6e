// An exclusive prefix sum in two launches: the first adds up tiles of items, and the second gives
// each item the sum of all before it. Several jobs may share one array of tiles, and then the sum
// runs on from each job's items into the next one's.
//
// What is summed is an `Items`, which has:
// - `size()`, the number of items;
// - `value(i)`, which both launches ask for;
// - `put(i, before, value)`, which takes an item's result;
// - `finish(total)`, which one thread calls.
#pragma once

#include "engine/simt/threads.h"

namespace squall::simt {

inline constexpr int kThreadItems = 4, kTileItems = kThreadItems * kBlockThreads;

struct ScanSpace {
  uint64_t warps[kBlockWarps];  // NOLINT(modernize-avoid-c-arrays)
};

struct Scanned {
  uint64_t before, total;
};

/// Every thread of the block must call it.
SQUALL_DEVICE Scanned scan_block(Thread thread, ScanSpace& space, uint64_t own) {
  uint64_t through = own;
  for (int gap = 1; gap < kWarpThreads; gap *= 2) {
    const uint64_t earlier = value_of_lane(through, greater(0, thread.lane() - gap));
    if (thread.lane() >= gap) through += earlier;
  }
  const int warp = thread.index / kWarpThreads;
  if (thread.lane() == kWarpThreads - 1) space.warps[warp] = through;
  sync_block();
  Scanned scanned{through - own, 0};
  for (int other = 0; other < kBlockWarps; ++other) {
    if (other < warp) scanned.before += space.warps[other];
    scanned.total += space.warps[other];
  }
  sync_block();
  return scanned;
}

/// A job's place in the array of the tiles' sums.
struct Tiles {
  DeviceArray<uint64_t> sums;
  int32_t first, count;
};

template <typename Items>
struct SumTiles {
  Items items;
  Tiles tiles;

  SQUALL_DEVICE void operator()(Thread thread, ScanSpace& space) const {
    const int32_t size = items.size(), used = (size + kTileItems - 1) / kTileItems;
    for_each_item(thread, tiles.count - used,
                  [&](int64_t i) { tiles.sums[tiles.first + used + i] = 0; });
    for (int32_t tile = thread.block; tile < used; tile += thread.blocks) {
      uint64_t own = 0;
      for (int k = 0; k < kThreadItems; ++k) {
        const int32_t i = tile * kTileItems + k * kBlockThreads + thread.index;
        if (i < size) own += items.value(i);
      }
      const uint64_t total = scan_block(thread, space, own).total;
      if (thread.index == 0) tiles.sums[tiles.first + tile] = total;
    }
  }
};

template <typename Items>
struct ScanTiles {
  Items items;
  Tiles tiles;

  SQUALL_DEVICE void operator()(Thread thread, ScanSpace& space) const {
    const int32_t size = items.size(), used = greater(1, (size + kTileItems - 1) / kTileItems);
    for (int32_t tile = thread.block; tile < used; tile += thread.blocks) {
      uint64_t earlier = 0, own = 0;
      for (int32_t i = thread.index; i < tiles.first + tile; i += kBlockThreads)
        earlier += tiles.sums[i];
      earlier = scan_block(thread, space, earlier).total;
      const int32_t first = tile * kTileItems + thread.index * kThreadItems;
      uint64_t values[kThreadItems];  // NOLINT(modernize-avoid-c-arrays)
      SQUALL_UNROLL
      for (int k = 0; k < kThreadItems; ++k) {
        values[k] = first + k < size ? items.value(first + k) : 0;
        own += values[k];
      }
      const Scanned scanned = scan_block(thread, space, own);
      uint64_t before = earlier + scanned.before;
      SQUALL_UNROLL
      for (int k = 0; k < kThreadItems; ++k) {
        if (first + k < size) items.put(first + k, before, values[k]);
        before += values[k];
      }
      if (tile == used - 1 && thread.index == 0) items.finish(earlier + scanned.total);
    }
  }
};

}  // namespace squall::simt
