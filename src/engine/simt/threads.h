// How a job's work is dealt out to its threads. A job gets enough blocks for the most work that it
// can have, up to a limit, and they take turns at the work that it does have.
#pragma once

#include "engine/simt/arrays.h"

namespace squall::simt {

/// One thread's place in its job.
struct Thread {
  int32_t block, blocks, index;

  SQUALL_DEVICE int lane() const { return index & (kWarpThreads - 1); }
};

/// Calls `visit(i)` on one thread for each i below `count`.
template <typename Visit>
SQUALL_DEVICE void for_each_item(Thread thread, int64_t count, const Visit& visit) {
  const int64_t step = int64_t{thread.blocks} * kBlockThreads;
  for (int64_t i = int64_t{thread.block} * kBlockThreads + thread.index; i < count; i += step)
    visit(i);
}

/// Calls `visit(row, column)` on one thread for each cell. Neighbouring threads share a row.
template <typename Visit>
SQUALL_DEVICE void for_each_cell(Thread thread, int32_t rows, int32_t width, const Visit& visit) {
  if (width == 0) return;
  const int32_t first = thread.block * kBlockThreads + thread.index,
                step = thread.blocks * kBlockThreads;
  // Stepping the row and the column apart saves a long division for each cell.
  const int32_t rows_on = step / width, columns_on = step % width;
  int32_t column = first % width;
  for (int64_t row = first / width; row < rows; row += rows_on) {
    visit(static_cast<int32_t>(row), column);
    column += columns_on;
    if (column >= width) {
      column -= width;
      ++row;
    }
  }
}

/// Calls `visit(i)` on all the threads of one warp for each i below `count`.
template <typename Visit>
SQUALL_DEVICE void for_each_on_warp(Thread thread, int64_t count, const Visit& visit) {
  const int64_t step = int64_t{thread.blocks} * kBlockWarps;
  for (int64_t i = int64_t{thread.block} * kBlockWarps + thread.index / kWarpThreads; i < count;
       i += step) {
    visit(i);
  }
}

/// Every lane gets the same bits from these two.
template <typename T>
SQUALL_DEVICE T warp_sum(Thread thread, T value) {
  for (int gap = kWarpThreads / 2; gap > 0; gap /= 2)
    value += value_of_lane(value, thread.lane() ^ gap);
  return value;
}

SQUALL_DEVICE float warp_max(Thread thread, float value) {
  for (int gap = kWarpThreads / 2; gap > 0; gap /= 2)
    value = greater(value, value_of_lane(value, thread.lane() ^ gap));
  return value;
}

/// Divides a long sum into parts that different threads add up. The parts depend only on the number
/// of terms, so the rounding is the same in every run.
struct Division {
  int32_t least_terms = 1, most_parts = 1;

  constexpr int32_t terms_in_part(int32_t terms) const {
    return greater(least_terms, (terms - 1) / most_parts + 1);
  }
  constexpr int32_t parts(int32_t terms) const {
    return terms == 0 ? 0 : (terms - 1) / terms_in_part(terms) + 1;
  }
  /// The most parts that up to this many terms can have.
  constexpr int32_t most_parts_of(int32_t terms) const {
    return lesser(most_parts, (terms - 1) / least_terms + 1);
  }
};

}  // namespace squall::simt
