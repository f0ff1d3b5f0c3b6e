// How kernels see device memory. The host fills these in, and never reads through them.
#pragma once

#include "engine/simt/platform.h"

namespace squall::simt {

/// The size is there so that the simulation can check every access.
template <typename T>
struct DeviceArray {
  T* data = nullptr;
  int64_t size = 0;

  constexpr explicit operator bool() const { return data != nullptr; }
  SQUALL_DEVICE T& operator[](int64_t index) const { return element(data, size, index); }
};

using Ints = DeviceArray<int32_t>;
using ConstInts = DeviceArray<const int32_t>;
using Floats = DeviceArray<float>;
using ConstFloats = DeviceArray<const float>;

/// A number of rows or items. It is `stored` on the device if it changes from batch to batch.
struct Count {
  ConstInts stored;
  int32_t fixed = 0;

  SQUALL_DEVICE int32_t operator*() const { return stored ? stored[0] : fixed; }
};

/// A matrix of floats. A stride of zero repeats one row or column.
struct Strided {
  Floats values;
  int32_t row_stride = 0, column_stride = 1;

  constexpr explicit operator bool() const { return values.data != nullptr; }
  SQUALL_DEVICE float& operator()(int64_t row, int64_t column) const {
    return values[row * row_stride + column * column_stride];
  }
};

/// Rows that are read where they are stored, as floats or as half floats. Row i is the stored row
/// `places[i]`, if there are places, and is all zeros if that is negative.
struct StoredRows {
  ConstFloats floats;
  DeviceArray<const uint16_t> halves;
  int32_t row_stride = 0;
  ConstInts places;

  SQUALL_DEVICE int32_t place_of(int32_t row) const {
    return places && row >= 0 ? places[row] : row;
  }
  SQUALL_DEVICE float operator()(int64_t place, int32_t column) const {
    const int64_t at = place * row_stride + column;
    return halves ? from_half(halves[at]) : floats[at];
  }
};

/// The first index in [begin, end) at which `is_before` is false.
template <typename IsBefore>
SQUALL_DEVICE int32_t first_not(int32_t begin, int32_t end, const IsBefore& is_before) {
  while (begin < end) {
    const int32_t middle = begin + (end - begin) / 2;
    if (is_before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

template <typename T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
constexpr T greater(T a, T b) {
  return b > a ? b : a;
}

}  // namespace squall::simt
