// Large matrix products on all threads. No number depends on how many threads there are, and a row
// of `linear` does not depend on the other rows.
#pragma once

#include "engine/kernels/rows.h"

namespace squall {

/// A weight, in place. `gradient` is null unless it is being trained.
struct WeightView {
  const float* values = nullptr;
  float* gradient = nullptr;
};

/// Gives x times the transpose of `weight`, plus `bias`.
Matrix linear(const Matrix& x, WeightView weight, WeightView bias, int64_t outputs);

/// Takes the gradient of that result, and adds to those of the weight, the bias and x.
void linear_backward(const Matrix& gradient, const Matrix& x, WeightView weight, WeightView bias,
                     const Matrix& x_gradient);

/// Adds the sum of the rows to `out`. If `factors` has rows, each number is first multiplied by its
/// own there.
void add_column_sums(const Matrix& rows, const Matrix& factors, float* out);

}  // namespace squall
