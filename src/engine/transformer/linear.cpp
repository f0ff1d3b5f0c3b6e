// The right factor is copied a panel at a time into a buffer that stays in the core's cache, and
// all the rows of the left factor stream past it (Goto and van de Geijn, 2008).
#include "engine/transformer/linear.h"

#include <algorithm>

#include "base/parallel.h"
#include "engine/kernels/simd.h"

namespace squall {
namespace {

constexpr int64_t kPanelWidth = 64, kPanelDepth = 512, kRowsAtOnce = 96;

struct RightFactor {
  const float* values;
  /// Whether it is stored with a row for each of the product's columns.
  bool is_transposed;
};

/// out += left * right. If there is a `start`, each row of `out` is set to that first.
void add_product(const Matrix& left, int64_t depth, RightFactor right, const float* start,
                 const Matrix& out) {
  if (out.rows == 0) return;
  const Buffer<float*> rows = out.row_pointers();
  const int64_t panels = divide_up(out.width, kPanelWidth);
  const int64_t wanted = loop_threads() == 1 ? 1 : divide_up(int64_t{3} * loop_threads(), panels);
  const int64_t share = kRowsAtOnce * divide_up(out.rows, kRowsAtOnce * wanted);
  parallel_for(panels * divide_up(out.rows, share), 1, [&](int64_t task, int64_t /*end*/) {
    const int64_t column = task % panels * kPanelWidth, first = task / panels * share;
    const int64_t width = std::min(kPanelWidth, out.width - column),
                  end = std::min(out.rows, first + share);
    Buffer<float> panel(std::min(depth, kPanelDepth) * width);
    for (int64_t at = 0; at < depth; at += kPanelDepth) {
      const int64_t count = std::min(kPanelDepth, depth - at);
      if (right.is_transposed)
        simd::transpose(
            {right.values + column * depth + at, width, count, depth, panel.data(), width});
      for (int64_t k = 0; !right.is_transposed && k < count; ++k)
        std::copy_n(right.values + (at + k) * out.width + column, width, &panel[k * width]);
      for (int64_t row = first; row < end; row += kRowsAtOnce) {
        const auto some = std::span(rows).subspan(row, std::min(kRowsAtOnce, end - row));
        for (float* to : start != nullptr && at == 0 ? some : some.first(0))
          std::copy_n(start + column, width, to + column);
        simd::multiply_add({.a = left.row(row) + at,
                            .a_row_stride = left.width,
                            .b = panel.data(),
                            .b_stride = width,
                            .c = some,
                            .c_column = column,
                            .depth = count,
                            .width = width});
      }
    }
  });
}

/// Its rows are a little longer than they need be, so that they do not share sets of the cache.
Matrix transposed(const Matrix& matrix) {
  constexpr int64_t kLineFloats = 16;
  Matrix result =
      Matrix::allocate(matrix.width, (divide_up(matrix.rows, kLineFloats) | 1) * kLineFloats);
  parallel_for(matrix.rows, kPanelWidth, [&](int64_t begin, int64_t end) {
    simd::transpose({matrix.row(begin), end - begin, matrix.width, matrix.width,
                     result.data + begin, result.width});
  });
  return result;
}

}  // namespace

Matrix linear(const Matrix& x, WeightView weight, WeightView bias, int64_t outputs) {
  Matrix result = Matrix::allocate(x.rows, outputs);
  add_product(x, x.width, {weight.values, true}, bias.values, result);
  return result;
}

void linear_backward(const Matrix& gradient, const Matrix& x, WeightView weight, WeightView bias,
                     const Matrix& x_gradient) {
  add_product(gradient, gradient.width, {weight.values, false}, nullptr, x_gradient);
  add_product(transposed(gradient), x.rows, {x.data, false}, nullptr,
              {weight.gradient, gradient.width, x.width});
  add_column_sums(gradient, {}, bias.gradient);
}

void add_column_sums(const Matrix& rows, const Matrix& factors, float* out) {
  parallel_for(rows.width, 2 * kPanelWidth, [&](int64_t begin, int64_t end) {
    for (int64_t i = 0; i < rows.rows; ++i) {
      const float* row = rows.row(i) + begin;
      factors.rows == 0
          ? simd::add_scaled(out + begin, row, 1, end - begin)
          : simd::multiply_each(row, factors.row(i) + begin, out + begin, end - begin, out + begin);
    }
  });
}

}  // namespace squall
