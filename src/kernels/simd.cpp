#include "kernels/simd.h"

#include <algorithm>

// The other x86 targets add nothing for fp32, and vectors of unknown size cannot form arrays.
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | \
   HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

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

void reduce_segments(const RowView& table, std::span<const int64_t> offsets,
                     std::span<const LocalId> sources, Reduce reduce, float* out) {
  constexpr int64_t kRowsAhead = 8;
  const int64_t width = table.width;
  const float* const* rows = table.rows.data();
  for (size_t i = 0; i + 1 < offsets.size(); ++i, out += width) {
    const int64_t begin = offsets[i], end = offsets[i + 1];
    if (begin == end) std::fill_n(out, width, 0.0F);
    const Vector scale = hn::Set(kTag, reduce == Reduce::kMean ? 1 / float(end - begin) : 1);
    for (int64_t edge = begin; edge < end; ++edge) {
      if (edge + kRowsAhead < std::ssize(sources)) {
        prefetch_row(rows[sources[edge + kRowsAhead]], width);
      }
      const float* row = rows[sources[edge]];
      for_each_vector(width, [&](int64_t at, auto access) HWY_ATTR {
        const Vector sum = edge == begin ? hn::Zero(kTag) : access.load(out + at);
        access.store(hn::MulAdd(access.load(row + at), scale, sum), out + at);
      });
    }
  }
}

/// One tile of the product, held in registers over the whole depth.
template <int kRows, int kVectors, typename Access>
HWY_INLINE void multiply_tile(const Product& product, int64_t row, int64_t column, Access access) {
  Vector sums[kRows][kVectors];  // NOLINT(*-avoid-c-arrays): std::array drops vector attributes
  HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(8) for (int j = 0; j < kVectors; ++j) {
      sums[i][j] = hn::Zero(kTag);
      __builtin_prefetch(product.c[row + i] + column + j * kLanes);
    }
  }
  const float* a = product.a + row * product.a_row_stride;
  const float* b = product.b + column;
  for (int64_t k = 0; k < product.depth; ++k, a += product.a_depth_stride, b += product.width) {
    HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
      const Vector factor = hn::Set(kTag, a[i * product.a_row_stride]);
      HWY_UNROLL(8) for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = hn::MulAdd(factor, access.load(b + j * kLanes), sums[i][j]);
      }
    }
  }
  HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(8) for (int j = 0; j < kVectors; ++j) {
      float* c = product.c[row + i] + column + j * kLanes;
      access.store(hn::Add(access.load(c), sums[i][j]), c);
    }
  }
}

template <int kVectors, typename Access>
HWY_NOINLINE void multiply_columns(const Product& product, int64_t column, Access access) {
  const int64_t rows = std::ssize(product.c);
  int64_t row = 0;
  for (; row + 6 <= rows; row += 6) multiply_tile<6, kVectors>(product, row, column, access);
  for (; row + 2 <= rows; row += 2) multiply_tile<2, kVectors>(product, row, column, access);
  if (row < rows) multiply_tile<1, kVectors>(product, row, column, access);
}

void multiply_add(const Product& product) {
  // Six rows of this many vectors fill three quarters of the registers.
  constexpr int kVectors = HWY_ARCH_X86 && kLanes < 16 ? 2 : 4;
  int64_t column = 0;
  for (; column + kVectors * kLanes <= product.width; column += kVectors * kLanes) {
    multiply_columns<kVectors>(product, column, Whole{});
  }
  for_each_vector(product.width - column, [&](int64_t at, auto access) HWY_ATTR {
    multiply_columns<1>(product, column + at, access);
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

void adam(const AdamSpan& span) {
  const auto [values, firsts, seconds, gradients, size, step_size, second_scale, decay] = span;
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

HWY_EXPORT(reduce_segments);
HWY_EXPORT(multiply_add);
HWY_EXPORT(dot);
HWY_EXPORT(scale);
HWY_EXPORT(add_scaled);
HWY_EXPORT(adam);

void reduce_segments(const RowView& table, std::span<const int64_t> offsets,
                     std::span<const LocalId> sources, Reduce reduce, float* out) {
  HWY_DYNAMIC_DISPATCH(reduce_segments)(table, offsets, sources, reduce, out);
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

void adam(const AdamSpan& span) { HWY_DYNAMIC_DISPATCH(adam)(span); }

}  // namespace squall::simd
#endif
