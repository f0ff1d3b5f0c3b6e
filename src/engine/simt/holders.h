// Finds which GPU of a host holds each row of a table that they share, and sorts the requests for
// rows by holder.
#pragma once

#include "engine/simt/threads.h"

namespace squall::simt {

/// The first `copied` slots of a table are on every GPU. The others are dealt out to the GPUs in
/// turn, and follow the copies there. A slot that is negative stands for the staged row `~slot`.
struct FindHolders {
  ConstInts slots;
  Count count;
  int32_t copied, gpus;
  /// The GPU that reads its own rows without asking for them, or -1.
  int32_t self;
  /// Each slot has a row in one of `own`, `staged` and `asked`, and -1 in the others. `holders`
  /// has the GPU to ask, or -1.
  Ints own, staged, asked, holders;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *count, [&](int64_t i) {
      const int32_t slot = slots[i], dealt = slot - copied;
      const bool is_dealt = slot >= copied, is_asked = is_dealt && dealt % gpus != self;
      const int32_t row = is_dealt ? copied + dealt / gpus : slot;
      own[i] = slot >= 0 && !is_asked ? row : -1;
      staged[i] = slot < 0 ? ~slot : -1;
      asked[i] = is_asked ? row : -1;
      holders[i] = is_asked ? dealt % gpus : -1;
    });
  }
};

/// Items of a scan over every GPU and every slot, in that order: whether the GPU is asked for it.
struct Requests {
  ConstInts asked, holders;
  Count count;
  int32_t gpus;
  /// For each request its row and its slot, and for each slot its request, or -1.
  Ints rows, slot_of_request, request_of_slot;
  /// Where each GPU's requests start, and where the last one's end.
  Ints starts;

  SQUALL_DEVICE int32_t size() const { return gpus * *count; }
  SQUALL_DEVICE uint64_t value(int32_t i) const {
    return holders[i % *count] == i / *count ? 1 : 0;
  }

  SQUALL_DEVICE void put(int32_t i, uint64_t before, uint64_t is_asked) const {
    const int32_t gpu = i / *count, slot = i % *count, request = static_cast<int32_t>(before);
    if (slot == 0) starts[gpu] = request;
    if (gpu == 0 && holders[slot] < 0) request_of_slot[slot] = -1;
    if (is_asked == 0) return;
    rows[request] = asked[slot];
    slot_of_request[request] = slot;
    request_of_slot[slot] = request;
  }

  SQUALL_DEVICE void finish(uint64_t total) const {
    for (int32_t gpu = *count == 0 ? 0 : gpus; gpu <= gpus; ++gpu)
      starts[gpu] = static_cast<int32_t>(total);
  }
};

/// Counts the requests that `self` gets. Each GPU's `starts` lie `stride` after the one's before.
struct CountRequests {
  ConstInts starts;
  int32_t stride, gpus, self;
  Ints total;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, 1, [&](int64_t /*only*/) {
      int32_t sum = 0;
      for (int32_t gpu = 0; gpu < gpus; ++gpu)
        sum += starts[gpu * stride + self + 1] - starts[gpu * stride + self];
      total[0] = sum;
    });
  }
};

}  // namespace squall::simt
