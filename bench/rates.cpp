// Prints, as JSON, what one core of this machine can do: multiply matrices that are in its cache,
// and read or update rows of 128 floats in random order from a table that is not.
#include <fmt/format.h>

#include <functional>
#include <numeric>

#include "base/random.h"
#include "base/stopwatch.h"
#include "engine/kernels/simd.h"
#include "formats/files/mapping.h"

namespace squall {
namespace {

constexpr int64_t kWidth = 128, kTableRows = 1 << 21, kRowBytes = kWidth * sizeof(float);

/// The best of several tries, in billions a second.
double rate(int64_t amount, const std::function<void()>& work) {
  double best = 0;
  for (int attempt = 0; attempt < 7; ++attempt) {
    const Stopwatch stopwatch;
    work();
    best = std::max(best, static_cast<double>(amount) / stopwatch.seconds() / 1e9);
  }
  return best;
}

double product_rate() {
  constexpr int64_t kRows = 48, kRepeats = 10000;
  const Matrix a = Matrix::zeros(kRows, kWidth), b = Matrix::zeros(kWidth, kWidth),
               c = Matrix::zeros(kRows, kWidth);
  const Buffer<float*> targets = c.row_pointers();
  return rate(2 * kRows * kWidth * kWidth * kRepeats, [&] {
    for (int64_t i = 0; i < kRepeats; ++i) {
      simd::multiply_add({.a = a.data,
                          .a_row_stride = kWidth,
                          .b = b.data,
                          .b_stride = kWidth,
                          .c = targets,
                          .depth = kWidth,
                          .width = kWidth});
    }
  });
}

void print_rates() {
  const Mapping memory = Mapping::zeroed(kTableRows * kRowBytes);
  const Matrix table{reinterpret_cast<float*>(memory.bytes().data()), kTableRows, kWidth};
  std::ranges::fill(table.values(), 1.0F);
  const Permutation order(Key(0), kTableRows);
  Buffer<float*> rows(kTableRows);
  for (int64_t i = 0; i < kTableRows; ++i) rows[i] = table.row(order(i));

  const Matrix sum = Matrix::zeros(1, kWidth);
  const double reading = rate(kTableRows * kRowBytes, [&] {
    simd::sum_runs({rows.data(), rows.size()}, std::array<int64_t, 2>{0, kTableRows}, {}, kWidth,
                   sum.data);
  });
  const double updating = rate(kTableRows * kRowBytes, [&] {
    for (int64_t i = 0; i < kTableRows; ++i) {
      simd::prefetch_row(rows[(i + 12) % kTableRows], kWidth);
      simd::scale(rows[i], -1, kWidth);
    }
  });
  fmt::println(R"({{"gflops": {:.1f}, "read_gb": {:.1f}, "update_gb": {:.1f}}})", product_rate(),
               reading, updating);
}

}  // namespace
}  // namespace squall

int main() { squall::print_rates(); }
