// The inner loops, compiled for several instruction sets and chosen at run time. They take any
// width and run on the calling thread. No result depends on how the caller divides the rows.
#pragma once

#include <cstdint>
#include <span>

#include "engine/kernels/adam_step.h"
#include "engine/kernels/rows.h"

namespace squall::simd {

using RowPointers = std::span<const float* const>;

/// Row i of `out` becomes `scales[i]`, if there are any, times the sum of run i of the `rows`,
/// which ends at `offsets[i + 1] - offsets[0]`. An empty run gives zeros.
void sum_runs(RowPointers rows, std::span<const int64_t> offsets, std::span<const float> scales,
              int64_t width, float* out);

/// One after another. A copy that would not stay in the cache goes past it, which saves reading
/// `out`.
void copy_rows(RowPointers rows, int64_t width, float* out);

/// Row j of `out`, for each j below `outputs`, becomes the sum of each row i times
/// `weights[i * row_stride + j * output_stride]`.
struct Mixture {
  RowPointers rows;
  int64_t width;
  const float* weights;
  int64_t row_stride, output_stride, outputs;
  float* out;
};
void mix_rows(const Mixture& mixture);

/// `out[i * count + j]` becomes row i dotted with vector j, of `count`.
void dot_rows(RowPointers rows, const float* vectors, int64_t count, int64_t width, float* out);

/// The greatest of the rows' values in each column and, unless null, how many rows have it.
void max_rows(RowPointers rows, int64_t width, float* out, float* ties);
/// to += share, in the columns where `row` equals `best`.
void add_where_equal(float* to, const float* row, const float* best, const float* share,
                     int64_t width);

/// `out` becomes `values` where `signs` is positive or NaN, and zero elsewhere.
void keep_where_positive(const float* signs, const float* values, int64_t size, float* out);

/// Rows that will soon be read. Products ask for them bit by bit, so that memory is kept busy while
/// the arithmetic is.
struct Upcoming {
  RowPointers rows;
  int64_t width = 0;

  RowPointers take(size_t most) {
    const RowPointers taken = rows.first(most < rows.size() ? most : rows.size());
    rows = rows.subspan(taken.size());
    return taken;
  }
};

/// c[i][c_column + j] += the sum over k of a[i * a_row_stride + k * a_depth_stride] times
/// b[k * b_stride + j], for j below `width` and k below `depth`.
struct Product {
  const float* a;
  int64_t a_row_stride;
  int64_t a_depth_stride = 1;
  const float* b;
  int64_t b_stride;
  std::span<float* const> c;
  int64_t c_column = 0;
  int64_t depth;
  int64_t width;
  /// Takes c to be zero.
  bool overwrite = false;
  /// Loses the rows that are asked for.
  Upcoming* upcoming = nullptr;
};
void multiply_add(const Product& product);

float dot(const float* a, const float* b, int64_t width);

void scale(float* row, float factor, int64_t width);

/// to += scale * from.
void add_scaled(float* to, const float* from, float scale, int64_t width);

struct AdamSpan {
  float* values;
  float* first;
  float* second;
  const float* gradient;
  int64_t size;
  AdamStep step;
  float weight_decay;
};

void adam(const AdamSpan& span);

/// Asks for a row that will soon be read.
inline void prefetch_row(const float* row, int64_t width) {
  constexpr int64_t kLineFloats = 16, kMostFloats = 256;
  for (int64_t at = 0; at < width && at < kMostFloats; at += kLineFloats)
    __builtin_prefetch(row + at);
}

}  // namespace squall::simd
