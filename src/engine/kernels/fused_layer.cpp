#include "engine/kernels/fused_layer.h"

#include "base/parallel.h"
#include "engine/kernels/row_sums.h"
#include "engine/kernels/simd.h"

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
  if (!values.is_cpu()) return {nullptr, values};
  return {std::make_shared<RowView>(RowView::of(as_matrix(values))), values};
}

Table Table::learnable(RowView rows) {
  const at::Tensor handle = gradient_handle(rows.size(), rows.width);
  return {std::make_shared<RowView>(std::move(rows)), handle,
          std::make_shared<std::vector<RowView>>()};
}

RowView Table::gradient() const {
  std::vector<RowView> parts = std::move(*loose_gradients);
  if (handle.grad().defined() || parts.empty())
    parts.push_back(RowView::of(as_matrix(gradient_of(handle))));
  if (parts.size() == 1) return std::move(parts.front());
  return RowView::of(RowSums(rows->size(), rows->width, [&](const auto& visit) {
                       for (const RowView& part : parts) {
                         for (int64_t row = 0; row < part.size(); ++row) visit(row, part.rows[row]);
                       }
                     }).to_matrix());
}

std::vector<Matrix> as_matrices(const Tensors& tensors) {
  std::vector<Matrix> matrices;
  for (const at::Tensor& tensor : tensors)
    matrices.push_back(tensor.defined() ? as_matrix(tensor) : Matrix{});
  return matrices;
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
