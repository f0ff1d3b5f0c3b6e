// The device kernels, one element at a time. Each is called once for every row below `rows` and
// column below `width`, in any order, and no two calls write the same place. So there are no
// atomics, and a result does not depend on the schedule. nvcc compiles this for the GPU, and the
// tests run it on the CPU. All pointers are the device's.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <variant>

#include "engine/kernels/adam_step.h"
#include "engine/kernels/dropout_rule.h"

#ifdef __CUDACC__
#define SQUALL_ELEMENT __host__ __device__
#else
#define SQUALL_ELEMENT
#endif

namespace squall::elements {

SQUALL_ELEMENT inline float from_half(uint16_t half) {
  const uint32_t magnitude = half & 0x7fffU;
  // In a float's places, the bits give the value over 2^112, unless it is infinite or NaN.
  const uint32_t bits =
      (half & 0x8000U) << 16 | magnitude << 13 | (magnitude >= 0x7c00U ? 0x7f800000U : 0);
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value * 0x1p112F;
}

/// Row i of `out` becomes row `places[i]` of the resident rows, which stay on the device. If that
/// place is negative, it becomes row `~places[i]` of the staged rows, which were just copied there.
struct GatherRows {
  int64_t rows, width;
  /// Each table has floats or half floats, so at most one of its two pointers is set.
  const float* resident;
  const uint16_t* resident_halves;
  const float* staged;
  const uint16_t* staged_halves;
  const int32_t* places;
  float* out;

  SQUALL_ELEMENT void operator()(int64_t row, int64_t column) const {
    const int64_t place = places[row], at = (place < 0 ? ~place : place) * width + column;
    const float* floats = place < 0 ? staged : resident;
    const uint16_t* halves = place < 0 ? staged_halves : resident_halves;
    out[row * width + column] = floats != nullptr ? floats[at] : from_half(halves[at]);
  }
};

/// Row i of `out` becomes the sum of the table's rows that `members` lists from `offsets[i]` up to
/// `offsets[i + 1]`. Unless `scales` is null, the sum is multiplied by `scales[i]`.
struct SumRuns {
  int64_t rows, width;
  const float* table;
  const int64_t* offsets;
  const int32_t* members;
  const float* scales;
  float* out;

  SQUALL_ELEMENT void operator()(int64_t row, int64_t column) const {
    float sum = 0;
    for (int64_t at = offsets[row], end = offsets[row + 1]; at < end; ++at)
      sum += table[members[at] * width + column];
    out[row * width + column] = scales != nullptr ? sum * scales[row] : sum;
  }
};

struct DropoutMask {
  int64_t rows, width;
  Key key;
  DropoutRule rule;
  const int64_t* ids;
  float* out;

  SQUALL_ELEMENT void operator()(int64_t row, int64_t column) const {
    const uint64_t bits = key.with(ids[row]).bits(column / DropoutRule::kColumnsInDraw);
    out[row * width + column] = rule.factor(bits, column);
  }
};

/// The values that Adam updates, with their first and second moments.
struct AdamState {
  float *values, *first, *second;

  SQUALL_ELEMENT void update(int64_t at, float gradient, AdamStep step) const {
    const float mean = float(kAdamFirstDecay) * first[at] + float(1 - kAdamFirstDecay) * gradient;
    const float square =
        float(kAdamSecondDecay) * second[at] + float(1 - kAdamSecondDecay) * (gradient * gradient);
    first[at] = mean;
    second[at] = square;
    values[at] -= step.size * (mean / (sqrtf(square * step.second_scale) + float(kAdamEpsilon)));
  }
};

/// Counts an update of row `places[i]`, and gives its step in `out[i]`. The places must be
/// distinct, and `width` is 1. `steps` has one for each count from 1, and its last serves all later
/// ones.
struct CountUpdates {
  int64_t rows, width;
  const int32_t* places;
  const AdamStep* steps;
  int32_t step_count;
  int32_t* updates;
  AdamStep* out;

  SQUALL_ELEMENT void operator()(int64_t row, int64_t /*column*/) const {
    const int32_t count = ++updates[places[row]];
    out[row] = steps[(count < step_count ? count : step_count) - 1];
  }
};

/// Applies Adam to row `places[i]` of the state, using row i of the gradients. The places must be
/// distinct.
struct AdamRows {
  int64_t rows, width;
  AdamState state;
  const float* gradients;
  const int32_t* places;
  const AdamStep* steps;

  SQUALL_ELEMENT void operator()(int64_t row, int64_t column) const {
    state.update(places[row] * width + column, gradients[row * width + column], steps[row]);
  }
};

/// Applies Adam to the first `size` values of a flat array. `rows` and `width` only shape the grid.
struct AdamDense {
  int64_t rows, width;
  AdamState state;
  const float* gradients;
  int64_t size;
  AdamStep step;
  float weight_decay;

  SQUALL_ELEMENT void operator()(int64_t row, int64_t column) const {
    const int64_t at = row * width + column;
    if (at < size) state.update(at, gradients[at] + weight_decay * state.values[at], step);
  }
};

using Kernel = std::variant<GatherRows, SumRuns, DropoutMask, CountUpdates, AdamRows, AdamDense>;

/// How elements are dealt out to threads. The lanes of a warp read one row side by side.
struct Grid {
  static constexpr int kBlockThreads = 256;
  int lanes, block_rows;
  int64_t blocks;

  Grid(int64_t rows, int64_t width)
      : lanes(width <= 32 ? 32 : (width <= 64 ? 64 : 128)),
        block_rows(kBlockThreads / lanes),
        blocks(width == 0 ? 0 : (rows + block_rows - 1) / block_rows) {}

  template <typename Element>
  SQUALL_ELEMENT void run_thread(const Element& element, int64_t block, int thread) const {
    const int64_t row = block * block_rows + thread / lanes;
    for (int64_t column = thread % lanes; row < element.rows && column < element.width;
         column += lanes) {
      element(row, column);
    }
  }
};

}  // namespace squall::elements
