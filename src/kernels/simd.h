// The inner loops, compiled for several instruction sets and chosen at run time. They take any
// width and run on the calling thread. No result depends on how the caller divides the rows.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/rows.h"

namespace squall::simd {

enum class Reduce : uint8_t { kSum, kMean };

/// Row i of `out` becomes the sum or mean of the `table` rows listed in
/// sources[offsets[i], offsets[i + 1]), or zero if there are none.
void reduce_segments(const RowView& table, std::span<const int64_t> offsets,
                     std::span<const LocalId> sources, Reduce reduce, float* out);

/// c[i][j] += the sum over k of a[i * a_row_stride + k * a_depth_stride] * b[k * width + j].
struct Product {
  const float* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const float* b;
  std::span<float* const> c;
  int64_t depth;
  int64_t width;
};

void multiply_add(const Product& product);

float dot(const float* a, const float* b, int64_t width);

void scale(float* row, float factor, int64_t width);

/// to += scale * from.
void add_scaled(float* to, const float* from, float scale, int64_t width);

inline constexpr double kAdamFirstDecay = 0.9;
inline constexpr double kAdamSecondDecay = 0.999;
inline constexpr double kAdamEpsilon = 1e-8;

struct AdamSpan {
  float* values;
  float* first;
  float* second;
  const float* gradient;
  int64_t size;
  /// The learning rate over the first moment's bias correction.
  float step_size;
  /// One over the second moment's bias correction.
  float second_scale;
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
