// The bridge between Squall's arrays and ATen's tensors and autograd.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <vector>

#include "engine/kernels/rows.h"

namespace squall {

using Tensors = std::vector<at::Tensor>;

/// These two share memory and its ownership, but for a tensor on a device, which is copied.
at::Tensor as_tensor(const Matrix& matrix);
Matrix as_matrix(const at::Tensor& tensor);

/// Host memory that a device can copy from and to while the host goes on.
at::Tensor pinned_tensor(at::IntArrayRef shape, at::ScalarType type);

/// A CPU tensor itself, or for another device a copy, which is only queued.
at::Tensor send_to(c10::Device device, const at::Tensor& tensor);

/// A copy on any device, the CPU included. For floats, and integers of 32 or 64 bits.
template <typename T>
at::Tensor send_to(c10::Device device, std::span<const T> values);

/// A copy, in 64 bits.
at::Tensor index_tensor(std::span<const LocalId> ids, c10::Device device = c10::kCPU);

inline at::Tensor select_rows(const at::Tensor& table, std::span<const LocalId> ids) {
  return table.index_select(0, index_tensor(ids, table.device()));
}

/// The table, with each of the `rows` added to the one that its id names.
inline at::Tensor add_rows(const at::Tensor& table, std::span<const LocalId> ids,
                           const at::Tensor& rows) {
  return table.index_add(0, index_tensor(ids, table.device()), rows);
}

/// A leaf that holds no values, in whose `grad` the gradient of rows that are stored elsewhere
/// collects.
at::Tensor gradient_handle(int64_t rows, int64_t width);

/// The rows as a tensor, whose gradient goes to `handle` if that is defined.
at::Tensor gather_rows(const RowView& rows, const at::Tensor& handle);

/// What has collected in a leaf's `grad`, or zeros.
at::Tensor gradient_of(const at::Tensor& leaf);

bool wants_gradient(const at::Tensor& tensor);

/// Takes the outputs' gradients and gives the inputs'. An undefined tensor stands for zeros.
using Backward = std::function<Tensors(const Tensors&)>;

/// Tells autograd that `outputs` were computed from `inputs`, if any of those wants a gradient.
void record_backward(const Tensors& inputs, const Tensors& outputs, Backward backward);

/// Backpropagates from those `outputs` that depend on a leaf.
void run_backward(const Tensors& outputs, const Tensors& gradients);

}  // namespace squall
