// Functions of matrices that take one thread for each cell of the result.
#pragma once

#include <cmath>

#include "engine/kernels/dropout_rule.h"
#include "engine/simt/threads.h"

namespace squall::simt {

SQUALL_DEVICE float sigmoid(float x) { return 1 / (1 + expf(-x)); }
SQUALL_DEVICE float sign_of(float x) { return static_cast<float>(int{x > 0} - int{x < 0}); }

/// Of a number a, a second number b and a constant c.
enum class Function : uint8_t {
  /// a + c b
  kAdd,
  /// c a b
  kMultiply,
  /// a / max(b, c)
  kDivide,
  /// c b
  kRepeat,
  kSigmoid,
  /// These two are of c a.
  kSine,
  kCosine,
  kMagnitude,
  /// The square root of a + c. Its slope is taken as zero at zero, as that of a norm is.
  kRoot,
};

/// What a job gives: a function's value, or `upstream` times its slope in a or in b.
enum class Wanted : uint8_t { kValue, kSlopeInA, kSlopeInB };

struct Apply {
  Function function;
  Wanted wanted;
  Strided a, b, upstream, out;
  Count rows;
  /// One column of b serves `group` of the result.
  int32_t width, group;
  float constant;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_cell(thread, *rows, width, [&](int32_t row, int32_t column) {
      const Local at = evaluate(a ? a(row, column) : 0, b ? b(row, column / group) : 0, constant);
      out(row, column) =
          wanted == Wanted::kValue
              ? at.value
              : upstream(row, column) * (wanted == Wanted::kSlopeInA ? at.by_a : at.by_b);
    });
  }

 private:
  struct Local {
    float value, by_a, by_b;
  };

  SQUALL_DEVICE Local evaluate(float x, float y, float c) const {
    switch (function) {
      case Function::kAdd:
        return {x + c * y, 1, c};
      case Function::kMultiply:
        return {c * x * y, c * y, c * x};
      case Function::kDivide:
        return y < c ? Local{x / c, 1 / c, 0} : Local{x / y, 1 / y, -x / y / y};
      case Function::kRepeat:
        return {c * y, 0, c};
      case Function::kSigmoid:
        return {sigmoid(x), sigmoid(x) * (1 - sigmoid(x)), 0};
      case Function::kSine:
        return {sinf(c * x), c * cosf(c * x), 0};
      case Function::kCosine:
        return {cosf(c * x), -c * sinf(c * x), 0};
      case Function::kMagnitude:
        return {fabsf(x), sign_of(x), 0};
      default:
        return {sqrtf(x + c), x + c == 0 ? 0 : 0.5F / sqrtf(x + c), 0};
    }
  }
};

/// Each column of `out` becomes `scale` times the sum of `group` neighbouring columns of `in`.
struct SumGroups {
  Strided in, out;
  Count rows;
  int32_t width, group;
  float scale;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_cell(thread, *rows, width, [&](int32_t row, int32_t column) {
      float sum = 0;
      for (int32_t i = 0; i < group; ++i) sum += in(row, column * group + i);
      out(row, column) = scale * sum;
    });
  }
};

/// Dropout, and so also its gradient. `ids` has each row's original id.
struct Drop {
  Strided in, out;
  Count rows;
  int32_t width;
  DeviceArray<const Key> key;
  DeviceArray<const int64_t> ids;
  DropoutRule rule;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_cell(thread, *rows, width, [&](int32_t row, int32_t column) {
      const uint64_t bits = key[0].with(ids[row]).bits(column / DropoutRule::kColumnsInDraw);
      out(row, column) = in(row, column) * rule.factor(bits, column);
    });
  }
};

/// What batch normalisation needs to know of the number of rows, n: whether n is above one, then
/// 1 / n, and n / (n - 1). All are zero if n is not above one.
struct DescribeCount {
  Count rows;
  Floats out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, 1, [&](int64_t /*only*/) {
      const auto n = static_cast<float>(*rows);
      out[0] = n > 1 ? 1 : 0;
      out[1] = n > 1 ? 1 / n : 0;
      out[2] = n > 1 ? n / (n - 1) : 0;
    });
  }
};

}  // namespace squall::simt
