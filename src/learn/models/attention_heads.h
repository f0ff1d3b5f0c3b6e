// A row's columns are divided evenly among the heads of attention.
#pragma once

#include <ATen/core/Tensor.h>

namespace squall {

inline at::Tensor by_head(const at::Tensor& rows, int64_t heads) {
  return rows.unflatten(1, {heads, rows.size(1) / heads});
}

/// For each row and head, the dot product with a vector of shape [1, heads, depth].
inline at::Tensor head_dots(const at::Tensor& rows, const at::Tensor& vector) {
  return by_head(rows, vector.size(1)).mul(vector).sum(2);
}

/// Multiplies each head of each row by that head's matrix.
inline at::Tensor head_products(const at::Tensor& rows, const at::Tensor& matrices) {
  return by_head(rows, matrices.size(0)).transpose(0, 1).bmm(matrices).transpose(0, 1).flatten(1);
}

}  // namespace squall
