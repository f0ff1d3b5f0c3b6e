// The bridge between Squall's arrays and ATen's tensors and autograd.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <vector>

#include "engine/kernels/rows.h"

namespace squall {

using Tensors = std::vector<at::Tensor>;

/// `as_tensor` and `as_matrix` share the memory and its ownership with their argument. A tensor
/// that is on a device, or is not contiguous, is copied instead.
at::Tensor as_tensor(const Matrix& matrix);
Matrix as_matrix(const at::Tensor& tensor);

/// Allocates host memory that a device can copy from and to while the host goes on working.
at::Tensor pinned_tensor(at::IntArrayRef shape, at::ScalarType type);

/// Returns a CPU tensor on `device`. For the CPU that is the tensor itself. For another device it
/// is a copy, which is queued but not waited for.
at::Tensor send_to(c10::Device device, const at::Tensor& tensor);

/// Copies the values into a tensor on any device, the CPU included. `T` is `float`, `int32_t` or
/// `int64_t`.
template <typename T>
at::Tensor send_to(c10::Device device, std::span<const T> values);

/// Copies the ids into a tensor of 64-bit integers.
at::Tensor index_tensor(std::span<const LocalId> ids, c10::Device device = c10::kCPU);

inline at::Tensor select_rows(const at::Tensor& table, std::span<const LocalId> ids) {
  return table.index_select(0, index_tensor(ids, table.device()));
}

/// Returns a copy of the table in which row i of `rows` has been added to row `ids[i]`.
inline at::Tensor add_rows(const at::Tensor& table, std::span<const LocalId> ids,
                           const at::Tensor& rows) {
  return table.index_add(0, index_tensor(ids, table.device()), rows);
}

/// Makes a leaf tensor that stores no values. It stands in autograd for rows that are kept
/// elsewhere, and their gradient collects in its `grad`.
at::Tensor gradient_handle(int64_t rows, int64_t width);

/// The rows as a tensor, whose gradient goes to `handle` if that is defined.
at::Tensor gather_rows(const RowView& rows, const at::Tensor& handle);

/// Returns the gradient that has collected in a leaf, or zeros if none has.
at::Tensor gradient_of(const at::Tensor& leaf);

bool wants_gradient(const at::Tensor& tensor);

/// Takes the outputs' gradients and gives the inputs'. An undefined tensor stands for zeros.
using Backward = std::function<Tensors(const Tensors&)>;

/// Tells autograd that `outputs` were computed from `inputs`, and that `backward` differentiates
/// them. It does nothing if no input wants a gradient.
void record_backward(const Tensors& inputs, const Tensors& outputs, Backward backward);

/// Backpropagates from those `outputs` that depend on a leaf.
void run_backward(const Tensors& outputs, const Tensors& gradients);

}  // namespace squall
