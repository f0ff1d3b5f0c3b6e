// The inner loops, written once with Highway, which includes this file again for each instruction
// set. A row is processed in whole vectors and then one partial vector, so it needs no padding.
// Sums stay in registers until they are complete. The rows that these loops read are scattered in
// memory, so the loops prefetch the rows that come next while they work on the present ones.
#include "engine/kernels/simd.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/parallel.h"

// These targets are left out. The x86 ones among them add nothing for 32-bit floats. The size of an
// SVE or RVV vector is unknown at compile time, so the arrays of vectors below cannot be declared
// for them.
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | \
   HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>
// This one must follow those.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace squall::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kTag;
using Vector = hn::Vec<hn::ScalableTag<float>>;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

struct Whole {
  HWY_INLINE Vector load(const float* from) const { return hn::LoadU(kTag, from); }
  HWY_INLINE void store(Vector vector, float* to) const { hn::StoreU(vector, kTag, to); }
};

struct Partial {
  size_t lanes;
  HWY_INLINE Vector load(const float* from) const { return hn::LoadN(kTag, from, lanes); }
  HWY_INLINE void store(Vector vector, float* to) const { hn::StoreN(vector, kTag, to, lanes); }
};

/// Calls `body(at, access)` for each vector of a row, the last of which may be partial.
template <typename Body>
HWY_INLINE void for_each_vector(int64_t width, const Body& body) {
  int64_t at = 0;
  for (; at + kLanes <= width; at += kLanes) body(at, Whole{});
  if (at < width) body(at, Partial{static_cast<size_t>(width - at)});
}

/// Calls `body(at, vectors, access)` for each block of 8, 2 or 1 vectors in a row. `vectors` gives
/// that number as a type, so that the body's loops can be unrolled.
template <typename Body>
HWY_INLINE void for_each_block(int64_t width, const Body& body) {
  int64_t at = 0;
  for (; at + 8 * kLanes <= width; at += 8 * kLanes) body(at, hwy::SizeTag<8>(), Whole{});
  for (; at + 2 * kLanes <= width; at += 2 * kLanes) body(at, hwy::SizeTag<2>(), Whole{});
  for_each_vector(width - at, [&](int64_t rest, auto access)
                                  HWY_ATTR { body(at + rest, hwy::SizeTag<1>(), access); });
}

/// Computes one block of columns of the sum of `count` rows, where row i is multiplied by
/// `weight(i)`. The block stays in registers until the last row has been added.
template <size_t kVectors, typename Access, typename Weight>
HWY_INLINE void sum_block(hwy::SizeTag<kVectors> /*size*/, Access access, const float* const* rows,
                          int64_t count, int64_t at, const Weight& weight, float* out) {
  Vector sums[kVectors];  // NOLINT(*-avoid-c-arrays): std::array drops vector attributes
  HWY_UNROLL(8) for (size_t j = 0; j < kVectors; ++j) sums[j] = hn::Zero(kTag);
  for (int64_t i = 0; i < count; ++i) {
    const Vector factor = hn::Set(kTag, weight(i));
    HWY_UNROLL(8) for (size_t j = 0; j < kVectors; ++j) {
      sums[j] = hn::MulAdd(access.load(rows[i] + at + j * kLanes), factor, sums[j]);
    }
  }
  HWY_UNROLL(8) for (size_t j = 0; j < kVectors; ++j) access.store(sums[j], out + at + j * kLanes);
}

void sum_runs(RowPointers rows, std::span<const int64_t> offsets, std::span<const float> scales,
              int64_t width, float* out) {
  constexpr int64_t kRowsAhead = 12;
  for (size_t run = 0; run + 1 < offsets.size(); ++run, out += width) {
    const int64_t first = offsets[run] - offsets[0], count = offsets[run + 1] - offsets[run];
    const float scale = scales.empty() ? 1 : scales[run];
    for_each_block(width, [&](int64_t at, auto vectors, auto access) HWY_ATTR {
      const auto weight = [&](int64_t i) {
        if (at == 0 && first + i + kRowsAhead < std::ssize(rows))
          prefetch_row(rows[first + i + kRowsAhead], width);
        return scale;
      };
      sum_block(vectors, access, rows.data() + first, count, at, weight, out);
    });
  }
}

void copy_rows(RowPointers rows, int64_t width, float* out) {
  constexpr size_t kRowsAhead = 12;
  constexpr int64_t kFloatsBeyondCache = 1 << 21;
  const bool streams = std::ssize(rows) * width >= kFloatsBeyondCache && width % kLanes == 0 &&
                       hn::IsAligned(kTag, out);
  for (size_t i = 0; i < rows.size(); ++i, out += width) {
    if (i + kRowsAhead < rows.size()) prefetch_row(rows[i + kRowsAhead], width);
    if (!streams) std::copy_n(rows[i], width, out);
    for (int64_t at = 0; streams && at < width; at += kLanes)
      hn::Stream(hn::LoadU(kTag, rows[i] + at), kTag, out + at);
  }
  if (streams) hwy::FlushStream();
}

void mix_rows(const Mixture& mixture) {
  for_each_block(mixture.width, [&](int64_t at, auto vectors, auto access) HWY_ATTR {
    for (int64_t j = 0; j < mixture.outputs; ++j) {
      const float* weights = mixture.weights + j * mixture.output_stride;
      sum_block(
          vectors, access, mixture.rows.data(), std::ssize(mixture.rows), at,
          [&](int64_t i) { return weights[i * mixture.row_stride]; },
          mixture.out + j * mixture.width);
    }
  });
}

template <int kCount>
HWY_INLINE void dot_several(const float* row, const float* vectors, int64_t width, float* out) {
  Vector sums[kCount];  // NOLINT(*-avoid-c-arrays): std::array drops vector attributes
  HWY_UNROLL(4) for (int j = 0; j < kCount; ++j) sums[j] = hn::Zero(kTag);
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    const Vector values = access.load(row + at);
    HWY_UNROLL(4) for (int j = 0; j < kCount; ++j) {
      sums[j] = hn::MulAdd(values, access.load(vectors + j * width + at), sums[j]);
    }
  });
  HWY_UNROLL(4) for (int j = 0; j < kCount; ++j) out[j] = hn::ReduceSum(kTag, sums[j]);
}

void dot_rows(RowPointers rows, const float* vectors, int64_t count, int64_t width, float* out) {
  for (const float* row : rows) {
    int64_t j = 0;
    for (; j + 4 <= count; j += 4) dot_several<4>(row, vectors + j * width, width, out + j);
    for (; j < count; ++j) dot_several<1>(row, vectors + j * width, width, out + j);
    out += count;
  }
}

void max_rows(RowPointers rows, int64_t width, float* out, float* ties) {
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    Vector most = access.load(rows[0] + at);
    for (const float* row : rows.subspan(1)) {
      const Vector values = access.load(row + at);
      most = hn::IfThenElse(hn::Or(hn::Lt(most, values), hn::IsNaN(values)), values, most);
    }
    access.store(most, out + at);
    if (ties == nullptr) return;
    Vector count = hn::Zero(kTag);
    for (const float* row : rows)
      count =
          hn::Add(count, hn::IfThenElseZero(hn::Eq(access.load(row + at), most), hn::Set(kTag, 1)));
    access.store(count, ties + at);
  });
}

void add_where_equal(float* to, const float* row, const float* best, const float* share,
                     int64_t width) {
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    const Vector term = hn::IfThenElseZero(hn::Eq(access.load(row + at), access.load(best + at)),
                                           access.load(share + at));
    access.store(hn::Add(access.load(to + at), term), to + at);
  });
}

void keep_where_positive(const float* signs, const float* values, int64_t size, float* out) {
  for_each_vector(size, [&](int64_t at, auto access) HWY_ATTR {
    const auto dropped = hn::Le(access.load(signs + at), hn::Zero(kTag));
    access.store(hn::IfThenZeroElse(dropped, access.load(values + at)), out + at);
  });
}

constexpr int64_t kDepthForRow = 8, kLineFloats = 16;

/// Computes one tile of the product, which stays in registers over the whole depth. Meanwhile it
/// prefetches up to `quota` of the upcoming rows, spread evenly over the loop.
template <int kRows, int kVectors, typename Access>
HWY_INLINE void multiply_tile(const Product& product, int64_t row, int64_t column, Access access,
                              int64_t quota) {
  Vector sums[kRows][kVectors];  // NOLINT(*-avoid-c-arrays): std::array drops vector attributes
  HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(8) for (int j = 0; j < kVectors; ++j) {
      sums[i][j] = hn::Zero(kTag);
      __builtin_prefetch(product.c[row + i] + product.c_column + column + j * kLanes);
    }
  }
  const float* a = product.a + row * product.a_row_stride;
  const float* b = product.b + column;
  const RowPointers asked = quota > 0 ? product.upcoming->take(quota) : RowPointers();

  const float* const* next = asked.data();
  for (int64_t left = product.depth, due = 0; left > 0; left -= kDepthForRow) {
    const float* lines = nullptr;
    int64_t floats = 0;
    due += std::ssize(asked) * kDepthForRow;
    if (due >= product.depth && next != asked.data() + asked.size()) {
      due -= product.depth;
      lines = *next++;
      floats = product.upcoming->width;
    }
    for (int64_t k = 0, end = std::min(left, kDepthForRow) * kLineFloats; k < end;
         k += kLineFloats, a += product.a_depth_stride, b += product.b_stride) {
      if (k < floats) __builtin_prefetch(lines + k, 0, 2);
      HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
        const Vector factor = hn::Set(kTag, a[i * product.a_row_stride]);
        HWY_UNROLL(8) for (int j = 0; j < kVectors; ++j) {
          sums[i][j] = hn::MulAdd(factor, access.load(b + j * kLanes), sums[i][j]);
        }
      }
    }
  }

  HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(8) for (int j = 0; j < kVectors; ++j) {
      float* c = product.c[row + i] + product.c_column + column + j * kLanes;
      access.store(product.overwrite ? sums[i][j] : hn::Add(access.load(c), sums[i][j]), c);
    }
  }
}

template <int kVectors, typename Access>
HWY_NOINLINE void multiply_columns(const Product& product, int64_t column, Access access,
                                   int64_t quota) {
  const int64_t rows = std::ssize(product.c);
  int64_t row = 0;
  for (; row + 6 <= rows; row += 6) multiply_tile<6, kVectors>(product, row, column, access, quota);
  for (; row + 2 <= rows; row += 2) multiply_tile<2, kVectors>(product, row, column, access, quota);
  if (row < rows) multiply_tile<1, kVectors>(product, row, column, access, quota);
}

void multiply_add(const Product& product) {
  // Six rows of this many vectors fill three quarters of the registers.
  constexpr int kVectors = HWY_ARCH_X86 && kLanes < 16 ? 2 : 4;
  const int64_t tiles =
      divide_up(std::ssize(product.c), 6) * divide_up(product.width, kVectors * kLanes);
  const int64_t quota = product.upcoming == nullptr || tiles == 0
                            ? 0
                            : std::min(divide_up(std::ssize(product.upcoming->rows), tiles),
                                       product.depth / kDepthForRow);
  // A prefetch stalls the instructions after it until its page's address has been translated, which
  // in a virtual machine takes longer than the read itself. Touching the start of every upcoming
  // row here lets those translations overlap, before the tiles prefetch the rest.
  for (const float* next : quota > 0 ? product.upcoming->rows : RowPointers())
    __builtin_prefetch(next, 0, 2);
  int64_t column = 0;
  for (; column + kVectors * kLanes <= product.width; column += kVectors * kLanes) {
    multiply_columns<kVectors>(product, column, Whole{}, quota);
  }
  for (; column + 2 * kLanes <= product.width; column += 2 * kLanes) {
    multiply_columns<2>(product, column, Whole{}, quota);
  }
  for_each_vector(product.width - column, [&](int64_t at, auto access) HWY_ATTR {
    multiply_columns<1>(product, column + at, access, quota);
  });
}

float dot(const float* a, const float* b, int64_t width) {
  Vector sum = hn::Zero(kTag);
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    sum = hn::MulAdd(access.load(a + at), access.load(b + at), sum);
  });
  return hn::ReduceSum(kTag, sum);
}

void scale(float* row, float factor, int64_t width) {
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    access.store(hn::Mul(access.load(row + at), hn::Set(kTag, factor)), row + at);
  });
}

void add_scaled(float* to, const float* from, float scale, int64_t width) {
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    access.store(hn::MulAdd(access.load(from + at), hn::Set(kTag, scale), access.load(to + at)),
                 to + at);
  });
}

HWY_INLINE Vector all(double number) { return hn::Set(kTag, static_cast<float>(number)); }

void multiply_each(const float* a, const float* b, const float* c, int64_t width, float* out) {
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    const Vector term = c == nullptr ? hn::Zero(kTag) : access.load(c + at);
    access.store(hn::MulAdd(access.load(a + at), access.load(b + at), term), out + at);
  });
}

void transpose(const Transposition& transposition) {
  const auto [from, rows, columns, from_stride, to, to_stride] = transposition;
  int64_t whole_rows = 0, whole_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  constexpr hn::Full128<float> kFour;
  whole_rows = rows / 4 * 4;
  whole_columns = columns / 4 * 4;
  // Sixteen columns use up a line of the cache.
  for (int64_t first = 0; first < whole_columns; first += 16) {
    for (int64_t i = 0; i < whole_rows; i += 4) {
      for (int64_t j = first; j < std::min(first + 16, whole_columns); j += 4) {
        const auto row = [&](int64_t k) HWY_ATTR {
          return hn::LoadU(kFour, from + (i + k) * from_stride + j);
        };
        const auto store = [&](int64_t k, auto even, auto odd) HWY_ATTR {
          hn::StoreU(hn::InterleaveLower(kFour, even, odd), kFour, to + (j + k) * to_stride + i);
          hn::StoreU(hn::InterleaveUpper(kFour, even, odd), kFour,
                     to + (j + k + 1) * to_stride + i);
        };
        const auto a = row(0), b = row(1), c = row(2), d = row(3);
        store(0, hn::InterleaveLower(kFour, a, c), hn::InterleaveLower(kFour, b, d));
        store(2, hn::InterleaveUpper(kFour, a, c), hn::InterleaveUpper(kFour, b, d));
      }
    }
  }
#endif
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = i < whole_rows ? whole_columns : 0; j < columns; ++j)
      to[j * to_stride + i] = from[i * from_stride + j];
  }
}

/// Small results would be denormal numbers, which are slow.
HWY_INLINE Vector exponential(Vector x) {
  const Vector least = all(-60);
  return hn::IfThenZeroElse(hn::Lt(x, least), hn::Exp(kTag, hn::Max(x, least)));
}

/// The normal distribution's function at x, by formula 26.2.17 of Abramowitz and Stegun. `density`
/// receives its slope.
HWY_INLINE Vector normal_share(Vector x, Vector& density) {
  density = hn::Mul(exponential(hn::Mul(hn::Mul(x, x), all(-0.5))),
                    all(std::numbers::inv_sqrtpi / std::numbers::sqrt2));
  const Vector t = hn::Div(all(1), hn::MulAdd(hn::Abs(x), all(0.2316419), all(1)));
  Vector sum = hn::MulAdd(t, all(1.330274429), all(-1.821255978));
  sum = hn::MulAdd(t, hn::MulAdd(t, sum, all(1.781477937)), all(-0.356563782));
  const Vector tail = hn::Mul(hn::Mul(density, t), hn::MulAdd(t, sum, all(0.319381530)));
  return hn::IfThenElse(hn::Lt(x, all(0)), tail, hn::Sub(all(1), tail));
}

void gelu(const float* x, int64_t width, float* out) {
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    Vector density;
    const Vector values = access.load(x + at);
    access.store(hn::Mul(values, normal_share(values, density)), out + at);
  });
}

void multiply_by_gelu_slope(const float* x, int64_t width, float* values) {
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    Vector density;
    const Vector place = access.load(x + at), share = normal_share(place, density);
    access.store(hn::Mul(access.load(values + at), hn::MulAdd(place, density, share)), values + at);
  });
}

HWY_INLINE float sum_of(const float* row, int64_t width) {
  Vector sum = hn::Zero(kTag);
  for_each_vector(
      width, [&](int64_t at, auto access) HWY_ATTR { sum = hn::Add(sum, access.load(row + at)); });
  return hn::ReduceSum(kTag, sum);
}

void softmax(float* row, int64_t width) {
  Vector most = all(row[0]);
  for (int64_t at = 0; at < width; at += kLanes)
    most = hn::Max(most, hn::LoadNOr(most, kTag, row + at, width - at));
  most = hn::MaxOfLanes(kTag, most);
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    access.store(exponential(hn::Min(hn::Sub(access.load(row + at), most), all(0))), row + at);
  });
  scale(row, 1 / sum_of(row, width), width);
}

float standardise(float* row, int64_t width, float epsilon) {
  const Vector mean = all(sum_of(row, width) / static_cast<float>(width));
  for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
    access.store(hn::Sub(access.load(row + at), mean), row + at);
  });
  const float factor = 1 / std::sqrt(dot(row, row, width) / static_cast<float>(width) + epsilon);
  scale(row, factor, width);
  return factor;
}

void adam(const AdamSpan& span) {
  const auto [values, firsts, seconds, gradients, size, step, decay] = span;
  const auto [step_size, second_scale] = step;
  for_each_vector(size, [=](int64_t at, auto access) HWY_ATTR {
    const Vector value = access.load(values + at);
    const Vector gradient = hn::MulAdd(all(decay), value, access.load(gradients + at));
    const Vector first = hn::MulAdd(all(kAdamFirstDecay), access.load(firsts + at),
                                    hn::Mul(all(1 - kAdamFirstDecay), gradient));
    const Vector second =
        hn::MulAdd(all(kAdamSecondDecay), access.load(seconds + at),
                   hn::Mul(all(1 - kAdamSecondDecay), hn::Mul(gradient, gradient)));
    const Vector scale = hn::Add(hn::Sqrt(hn::Mul(second, all(second_scale))), all(kAdamEpsilon));
    access.store(first, firsts + at);
    access.store(second, seconds + at);
    access.store(hn::NegMulAdd(all(step_size), hn::Div(first, scale), value), values + at);
  });
}

}  // namespace
}  // namespace squall::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace squall::simd {

HWY_EXPORT(sum_runs);
HWY_EXPORT(copy_rows);
HWY_EXPORT(mix_rows);
HWY_EXPORT(dot_rows);
HWY_EXPORT(max_rows);
HWY_EXPORT(add_where_equal);
HWY_EXPORT(keep_where_positive);
HWY_EXPORT(multiply_add);
HWY_EXPORT(dot);
HWY_EXPORT(scale);
HWY_EXPORT(add_scaled);
HWY_EXPORT(multiply_each);
HWY_EXPORT(transpose);
HWY_EXPORT(gelu);
HWY_EXPORT(multiply_by_gelu_slope);
HWY_EXPORT(softmax);
HWY_EXPORT(standardise);
HWY_EXPORT(adam);

void sum_runs(RowPointers rows, std::span<const int64_t> offsets, std::span<const float> scales,
              int64_t width, float* out) {
  HWY_DYNAMIC_DISPATCH(sum_runs)(rows, offsets, scales, width, out);
}
void copy_rows(RowPointers rows, int64_t width, float* out) {
  HWY_DYNAMIC_DISPATCH(copy_rows)(rows, width, out);
}
void mix_rows(const Mixture& mixture) { HWY_DYNAMIC_DISPATCH(mix_rows)(mixture); }
void dot_rows(RowPointers rows, const float* vectors, int64_t count, int64_t width, float* out) {
  HWY_DYNAMIC_DISPATCH(dot_rows)(rows, vectors, count, width, out);
}
void max_rows(RowPointers rows, int64_t width, float* out, float* ties) {
  HWY_DYNAMIC_DISPATCH(max_rows)(rows, width, out, ties);
}
void add_where_equal(float* to, const float* row, const float* best, const float* share,
                     int64_t width) {
  HWY_DYNAMIC_DISPATCH(add_where_equal)(to, row, best, share, width);
}
void keep_where_positive(const float* signs, const float* values, int64_t size, float* out) {
  HWY_DYNAMIC_DISPATCH(keep_where_positive)(signs, values, size, out);
}
void multiply_add(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_add)(product); }

float dot(const float* a, const float* b, int64_t width) {
  return HWY_DYNAMIC_DISPATCH(dot)(a, b, width);
}

void add_scaled(float* to, const float* from, float scale, int64_t width) {
  HWY_DYNAMIC_DISPATCH(add_scaled)(to, from, scale, width);
}

void scale(float* row, float factor, int64_t width) {
  HWY_DYNAMIC_DISPATCH(scale)(row, factor, width);
}

void multiply_each(const float* a, const float* b, const float* c, int64_t width, float* out) {
  HWY_DYNAMIC_DISPATCH(multiply_each)(a, b, c, width, out);
}
void transpose(const Transposition& transposition) {
  HWY_DYNAMIC_DISPATCH(transpose)(transposition);
}
void gelu(const float* x, int64_t width, float* out) { HWY_DYNAMIC_DISPATCH(gelu)(x, width, out); }
void multiply_by_gelu_slope(const float* x, int64_t width, float* values) {
  HWY_DYNAMIC_DISPATCH(multiply_by_gelu_slope)(x, width, values);
}
void softmax(float* row, int64_t width) { HWY_DYNAMIC_DISPATCH(softmax)(row, width); }
float standardise(float* row, int64_t width, float epsilon) {
  return HWY_DYNAMIC_DISPATCH(standardise)(row, width, epsilon);
}
void adam(const AdamSpan& span) { HWY_DYNAMIC_DISPATCH(adam)(span); }

}  // namespace squall::simd
#endif
