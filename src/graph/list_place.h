#pragma once

#include <cstdint>

namespace squall {

/// Where one row's list lies among the ids of all of a column's lists, which are `int32`. The row
/// itself holds this, packed into one number.
struct ListPlace {
  static constexpr int kLengthBits = 20;
  static constexpr int64_t kLongest = (int64_t{1} << kLengthBits) - 1;

  int64_t start, length;

  static ListPlace unpack(int64_t number) { return {number >> kLengthBits, number & kLongest}; }
  int64_t packed() const { return start << kLengthBits | length; }
};

}  // namespace squall
