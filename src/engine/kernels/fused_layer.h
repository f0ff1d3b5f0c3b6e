// What the kernels that compute a whole layer have in common.
#pragma once

#include <span>

#include "engine/kernels/tensors.h"

namespace squall {

/// Rows that a layer reads. They must not change until the backward pass is over.
struct Table {
  /// Unset on a device, where the handle holds the values itself.
  std::shared_ptr<const RowView> rows;
  /// A tensor of the same shape, which receives their gradient. Undefined for fixed rows.
  at::Tensor handle;
  /// If it is set, a kernel may add their gradient to this list instead, without copying rows.
  std::shared_ptr<std::vector<RowView>> loose_gradients;

  static Table of(const at::Tensor& values);
  /// For rows that are stored outside autograd and trained.
  static Table learnable(RowView rows);

  int64_t size() const { return rows ? rows->size() : handle.size(0); }
  /// Their gradient goes to the handle.
  at::Tensor values() const { return rows ? gather_rows(*rows, handle) : handle; }

  /// Of a learnable table on the CPU, after the backward pass.
  RowView gradient() const;
};

/// A parameter's gradient is the sum of at most this many parts, however many threads there are.
inline constexpr int64_t kGradientParts = 16;

/// An undefined tensor gives a matrix without rows.
std::vector<Matrix> as_matrices(const Tensors& tensors);

/// max(x, 0), on all threads. It is differentiable.
at::Tensor fused_relu(const at::Tensor& x);

}  // namespace squall
