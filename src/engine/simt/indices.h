// Small steps on arrays of integers.
#pragma once

#include "engine/simt/threads.h"

namespace squall::simt {

struct FillInts {
  Count count;
  int32_t value;
  Ints out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *count, [&](int64_t i) { out[i] = value; });
  }
};

/// `out[i]` becomes `table[index[i]]`, or `table[i]` if there is no index.
template <typename Out>
struct LookUp {
  ConstInts table, index;
  Count count;
  DeviceArray<Out> out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *count, [&](int64_t i) { out[i] = table[index ? index[i] : i]; });
  }
};

/// `out[index[i]]` becomes i.
struct Invert {
  ConstInts index;
  Count count;
  Ints out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *count, [&](int64_t i) { out[index[i]] = static_cast<int32_t>(i); });
  }
};

/// Gives each edge the number of its run, and its weight in the run's mean: one over the run's
/// entry in `degrees` or, without those, over its length.
struct DescribeEdges {
  ConstInts offsets, degrees;
  Count runs;
  Ints run_of_edge;
  Floats shares;

  SQUALL_DEVICE void operator()(Thread thread) const {
    const int32_t count = *runs;
    for_each_item(thread, offsets[count], [&](int64_t edge) {
      const int32_t run = first_not(0, count, [&](int32_t i) { return offsets[i + 1] <= edge; });
      run_of_edge[edge] = run;
      shares[edge] =
          1 / static_cast<float>(degrees ? degrees[run] : offsets[run + 1] - offsets[run]);
    });
  }
};

}  // namespace squall::simt
