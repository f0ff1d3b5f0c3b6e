// The bridge between Squall's arrays and ATen's tensors and autograd.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <vector>

#include "kernels/rows.h"

namespace squall {

using Tensors = std::vector<at::Tensor>;

/// These two share memory and its ownership.
at::Tensor as_tensor(const Matrix& matrix);
Matrix as_matrix(const at::Tensor& tensor);

/// A copy, in 64 bits.
at::Tensor index_tensor(std::span<const LocalId> ids);

/// A leaf that holds no values, in whose `grad` the gradient of rows that are stored elsewhere
/// collects.
at::Tensor gradient_handle(int64_t rows, int64_t width);

/// The rows as a tensor, whose gradient goes to `handle` if that is defined.
at::Tensor gather_rows(const RowView& rows, const at::Tensor& handle);

/// What has collected in a leaf's `grad`, or zeros.
Matrix gradient_of(const at::Tensor& leaf);

bool wants_gradient(const at::Tensor& tensor);

/// Takes the outputs' gradients and gives the inputs'. An undefined tensor stands for zeros.
using Backward = std::function<Tensors(const Tensors&)>;

/// Tells autograd that `outputs` were computed from `inputs`, if any of those wants a gradient.
void record_backward(const Tensors& inputs, const Tensors& outputs, Backward backward);

/// Backpropagates from those `outputs` that depend on a leaf.
void run_backward(const Tensors& outputs, const Tensors& gradients);

}  // namespace squall
