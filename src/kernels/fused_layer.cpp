#include "kernels/fused_layer.h"

#include <algorithm>

#include "base/parallel.h"
#include "kernels/simd.h"

namespace squall {
namespace {

Matrix keep_where_positive(const Matrix& signs, const Matrix& values) {
  Matrix out = Matrix::allocate(signs.rows, signs.width);
  parallel_for(out.rows, 1 << 10, [&](int64_t begin, int64_t end) {
    simd::keep_where_positive(signs.row(begin), values.row(begin), (end - begin) * out.width,
                              out.row(begin));
  });
  return out;
}

}  // namespace

Table Table::of(const at::Tensor& values) {
  return {std::make_shared<RowView>(RowView::of(as_matrix(values))), values};
}

std::vector<Matrix> start_outputs(std::span<const int64_t> counts, const at::Tensor& bias) {
  const Matrix start = as_matrix(bias.view({1, -1}));
  std::vector<Matrix> outputs;
  for (const int64_t rows : counts) {
    const Matrix& output = outputs.emplace_back(Matrix::allocate(rows, start.width));
    parallel_for(rows, 1 << 10, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) std::ranges::copy(start.values(), output.row(i));
    });
  }
  return outputs;
}

Tensors as_tensors(std::span<const Matrix> matrices) {
  Tensors tensors(matrices.size());
  std::ranges::transform(matrices, tensors.begin(), as_tensor);
  return tensors;
}

std::vector<Matrix> as_matrices(const Tensors& tensors) {
  std::vector<Matrix> matrices;
  for (const at::Tensor& tensor : tensors)
    matrices.push_back(tensor.defined() ? as_matrix(tensor) : Matrix{});
  return matrices;
}

at::Tensor sum_rows(std::span<const Matrix> matrices, int64_t width) {
  const Matrix parts = Matrix::zeros(kGradientParts, width);
  for (const Matrix& matrix : matrices) {
    const int64_t part_rows = std::max<int64_t>(1 << 10, divide_up(matrix.rows, kGradientParts));
    parallel_for(matrix.rows, part_rows, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        simd::add_scaled(parts.row(begin / part_rows), matrix.row(i), 1, width);
    });
  }
  for (int64_t i = 1; i < parts.rows; ++i) simd::add_scaled(parts.data, parts.row(i), 1, width);
  return as_tensor({parts.data, 1, width, parts.owner}).view({width});
}

at::Tensor fused_relu(const at::Tensor& x) {
  const Matrix in = as_matrix(x), out = keep_where_positive(in, in);
  at::Tensor result = as_tensor(out);
  record_backward({x}, {result}, [out](const Tensors& gradients) {
    return Tensors{as_tensor(keep_where_positive(out, as_matrix(gradients[0])))};
  });
  return result;
}

}  // namespace squall
