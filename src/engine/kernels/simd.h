// The inner loops, compiled for several instruction sets and chosen at run time. They take any
// width and run on the calling thread. No result depends on how the caller divides the rows.
#pragma once

#include <cstdint>
#include <span>

#include "engine/kernels/adam_step.h"
#include "engine/kernels/rows.h"

namespace squall::simd {

using RowPointers = std::span<const float* const>;

/// Sums consecutive runs of `rows`. Run i ends at index `offsets[i + 1] - offsets[0]`, and its sum
/// goes to row i of `out`, times `scales[i]` unless `scales` is empty. An empty run gives zeros.
void sum_runs(RowPointers rows, std::span<const int64_t> offsets, std::span<const float> scales,
              int64_t width, float* out);

/// Copies the rows to `out`, one after another. A copy too large to stay in the cache is written
/// past it, which saves reading `out` first.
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

/// Sets `out[i * count + j]` to the dot product of row i and vector j. The `count` vectors lie end
/// to end.
void dot_rows(RowPointers rows, const float* vectors, int64_t count, int64_t width, float* out);

/// Writes the greatest value of each column to `out`. Unless `ties` is null, it receives the number
/// of rows that have that value.
void max_rows(RowPointers rows, int64_t width, float* out, float* ties);
/// to += share, in the columns where `row` equals `best`.
void add_where_equal(float* to, const float* row, const float* best, const float* share,
                     int64_t width);

/// `out` becomes `values` where `signs` is positive or NaN, and zero elsewhere.
void keep_where_positive(const float* signs, const float* values, int64_t size, float* out);

/// Rows that will soon be read. `multiply_add` prefetches them a few at a time as it works, so that
/// memory and arithmetic overlap.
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
  /// If this is set, the product replaces the values of `c` instead of adding to them.
  bool overwrite = false;
  /// Rows to prefetch during the product. Each is removed from the list as it is prefetched.
  Upcoming* upcoming = nullptr;
};
void multiply_add(const Product& product);

float dot(const float* a, const float* b, int64_t width);

void scale(float* row, float factor, int64_t width);

/// to += scale * from.
void add_scaled(float* to, const float* from, float scale, int64_t width);

/// out = a * b + c, number by number. `c` may be null, and `out` may be any of the three.
void multiply_each(const float* a, const float* b, const float* c, int64_t width, float* out);

/// Column j of `from` becomes row j of `to`.
struct Transposition {
  const float* from;
  int64_t rows, columns, from_stride;
  float* to;
  int64_t to_stride;
};
void transpose(const Transposition& transposition);

/// GELU is x times the chance that a normal number is below x, which these take to within 1e-7.
void gelu(const float* x, int64_t width, float* out);
void multiply_by_gelu_slope(const float* x, int64_t width, float* values);

void softmax(float* row, int64_t width);

/// Subtracts the mean, and divides by the root of the variance plus `epsilon`. Returns one over
/// that.
float standardise(float* row, int64_t width, float epsilon);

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

/// Prefetches a row that will soon be read, or the start of a long one.
inline void prefetch_row(const float* row, int64_t width) {
  constexpr int64_t kLineFloats = 16, kMostFloats = 256;
  for (int64_t at = 0; at < width && at < kMostFloats; at += kLineFloats)
    __builtin_prefetch(row + at);
}

}  // namespace squall::simd
