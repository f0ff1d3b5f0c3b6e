// Adam, with the penalty and the clipping of engine/kernels/penalty.h.
#pragma once

#include <cmath>

#include "engine/kernels/adam_step.h"
#include "engine/simt/threads.h"

namespace squall::simt {

/// The values that Adam updates, with their first and second moments.
struct AdamValues {
  Floats values, first, second;

  SQUALL_DEVICE void update(int64_t at, float gradient, AdamStep step) const {
    // A read after the writes would have to wait for the reads before them.
    const float value = values[at];
    const float mean = float(kAdamFirstDecay) * first[at] + float(1 - kAdamFirstDecay) * gradient;
    const float square =
        float(kAdamSecondDecay) * second[at] + float(1 - kAdamSecondDecay) * (gradient * gradient);
    first[at] = mean;
    second[at] = square;
    values[at] =
        value - step.size * (mean / (sqrtf(square * step.second_scale) + float(kAdamEpsilon)));
  }
};

/// Counts an update of each of the rows `places`, which must be distinct, and gives its step.
/// `steps` has one for each count of updates from 1, and its last serves all later ones.
struct CountUpdates {
  ConstInts places;
  Count rows;
  DeviceArray<const AdamStep> steps;
  Ints updates;
  DeviceArray<AdamStep> out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *rows, [&](int64_t row) {
      out[row] = steps[lesser<int64_t>(++updates[places[row]], steps.size) - 1];
    });
  }
};

/// Applies Adam to row `places[i]` of the state, with row i of the gradients.
struct UpdateRows {
  AdamValues state;
  ConstInts places;
  Count rows;
  int32_t width;
  Strided gradients;
  DeviceArray<const AdamStep> steps;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_cell(thread, *rows, width, [&](int32_t row, int32_t column) {
      state.update(int64_t{places[row]} * width + column, gradients(row, column), steps[row]);
    });
  }
};

/// Each pair of `sums` gets a share of the values' squares, and of the penalised gradients'
/// magnitudes raised to `power`.
struct MeasureParts {
  ConstFloats values, gradients;
  int64_t size;
  float alpha, power;
  DeviceArray<double> sums;

  SQUALL_DEVICE void operator()(Thread thread) const {
    const int64_t parts = sums.size / 2;
    for_each_item(thread, parts, [&](int64_t part) {
      double squares = 0, powers = 0;
      for (int64_t i = part; i < size; i += parts) {
        const double value = values[i], gradient = gradients[i] + 2 * alpha * values[i];
        squares += value * value;
        powers += power == 2 ? gradient * gradient : pow(fabs(gradient), double{power});
      }
      sums[2 * part] = squares;
      sums[2 * part + 1] = powers;
    });
  }
};

/// Gives the penalty, and the factor that clips the gradient. It takes one warp.
struct JoinMeasures {
  DeviceArray<const double> sums;
  double alpha, power, max_norm;
  Floats penalty, factor;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_on_warp(thread, 1, [&](int64_t /*only*/) {
      double squares = 0, powers = 0;
      for (int64_t i = thread.lane(); i < sums.size / 2; i += kWarpThreads) {
        squares += sums[2 * i];
        powers += sums[2 * i + 1];
      }
      squares = warp_sum(thread, squares);
      powers = warp_sum(thread, powers);
      if (thread.lane() != 0) return;
      penalty[0] = static_cast<float>(alpha * squares);
      factor[0] = static_cast<float>(lesser(1.0, max_norm / (pow(powers, 1 / power) + 1e-6)));
    });
  }
};

/// Applies Adam to the first `trained` values. Each later one moves by `share` of its "gradient".
/// All the gradients are zero afterwards.
struct UpdateDense {
  AdamValues state;
  Floats gradients;
  int64_t trained;
  DeviceArray<const AdamStep> step;
  /// It may be absent.
  ConstFloats factor;
  float alpha, weight_decay, share;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, gradients.size, [&](int64_t i) {
      const float value = state.values[i], gradient = gradients[i];
      gradients[i] = 0;
      if (i >= trained) {
        state.values[i] = value + share * gradient;
        return;
      }
      const float clipped = (gradient + 2 * alpha * value) * (factor ? factor[0] : 1);
      state.update(i, clipped + weight_decay * value, step[0]);
    });
  }
};

}  // namespace squall::simt
