// What the kernels that compute a whole layer have in common.
#pragma once

#include <span>

#include "engine/kernels/tensors.h"

namespace squall {

/// Rows that a layer reads. They must not change until the backward pass is over.
struct Table {
  /// Where the rows lie in host memory. It is null on a device, where `handle` holds the values.
  std::shared_ptr<const RowView> rows;
  /// A tensor of the rows' shape, which stands for them in autograd and receives their gradient. It
  /// is undefined for rows that are not trained.
  at::Tensor handle;
  /// If this list exists, a kernel may append a view of the rows' gradient to it instead of passing
  /// a tensor to `handle`, which saves a copy.
  std::shared_ptr<std::vector<RowView>> loose_gradients;

  static Table of(const at::Tensor& values);
  /// Makes a table of rows that are trained but stored outside autograd.
  static Table learnable(RowView rows);

  int64_t size() const { return rows ? rows->size() : handle.size(0); }
  /// Returns the rows as one tensor, whose gradient flows to `handle`.
  at::Tensor values() const { return rows ? gather_rows(*rows, handle) : handle; }

  /// Returns the gradient of a learnable table on the CPU. Call it once, after the backward pass.
  RowView gradient() const;
};

/// A parameter's gradient is the sum of at most this many parts, however many threads there are.
inline constexpr int64_t kGradientParts = 16;

/// Views each tensor as a matrix. An undefined tensor gives a matrix without rows.
std::vector<Matrix> as_matrices(const Tensors& tensors);

/// Computes max(x, 0) on all threads. The result is differentiable.
at::Tensor fused_relu(const at::Tensor& x);

}  // namespace squall
