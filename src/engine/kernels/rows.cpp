#include "engine/kernels/rows.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "engine/kernels/simd.h"

namespace squall {

Matrix Matrix::allocate(int64_t rows, int64_t width) {
  auto values = std::make_shared<Buffer<float>>(rows * width);
  return {values->data(), rows, width, std::move(values)};
}

Matrix Matrix::zeros(int64_t rows, int64_t width) {
  Matrix matrix = allocate(rows, width);
  parallel_for(rows * width, 1 << 18, [&](int64_t begin, int64_t end) {
    std::fill(matrix.data + begin, matrix.data + end, 0.0F);
  });
  return matrix;
}

Buffer<float*> Matrix::row_pointers() const {
  Buffer<float*> pointers(rows);
  for (int64_t i = 0; i < rows; ++i) pointers[i] = row(i);
  return pointers;
}

RowView RowView::of(const Matrix& matrix) {
  RowView view{Buffer<const float*>(matrix.rows), matrix.width, matrix.owner};
  for (int64_t i = 0; i < matrix.rows; ++i) view.rows[i] = matrix.row(i);
  return view;
}

void RowView::copy_to(float* out) const { simd::copy_rows(rows, width, out); }

Matrix RowView::gather() const {
  Matrix matrix = Matrix::allocate(size(), width);
  copy_to(matrix.data);
  return matrix;
}

void RowView::select(std::span<const LocalId> places, Buffer<const float*>& out) const {
  out.resize(places.size());
  std::ranges::transform(places, out.begin(), [&](LocalId place) { return rows[place]; });
}

Segments Segments::identity(int64_t count) {
  Segments segments{Buffer<LocalId>(count), Buffer<int64_t>(count + 1)};
  std::iota(segments.rows.begin(), segments.rows.end(), 0);
  std::iota(segments.offsets.begin(), segments.offsets.end(), 0);
  segments.sources = segments.rows;
  return segments;
}

}  // namespace squall
