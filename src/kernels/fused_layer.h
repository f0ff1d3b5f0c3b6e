// What the kernels that compute a whole layer have in common.
#pragma once

#include <span>

#include "kernels/tensors.h"

namespace squall {

/// Rows that a layer reads. They must not change until the backward pass is over.
struct Table {
  std::shared_ptr<const RowView> rows;
  /// A tensor of the same shape, which receives their gradient. Undefined for fixed rows.
  at::Tensor handle;

  static Table of(const at::Tensor& values);
};

/// A parameter's gradient is the sum of at most this many parts, however many threads there are.
inline constexpr int64_t kGradientParts = 16;

/// For each count, a matrix of that many copies of `bias`.
std::vector<Matrix> start_outputs(std::span<const int64_t> counts, const at::Tensor& bias);

Tensors as_tensors(std::span<const Matrix> matrices);
/// An undefined tensor gives a matrix without rows.
std::vector<Matrix> as_matrices(const Tensors& tensors);

/// The sum of the rows of all the matrices, as a vector.
at::Tensor sum_rows(std::span<const Matrix> matrices, int64_t width);

/// max(x, 0), on all threads. It is differentiable.
at::Tensor fused_relu(const at::Tensor& x);

}  // namespace squall
