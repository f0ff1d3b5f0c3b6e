// Applies Adam to dense parameters and to chosen rows of a table. Each row of a table counts its
// own steps, and is corrected for bias by that count, so the corrections come from a precomputed
// list instead of two powers for each row. Rows that are not chosen stay as they are, moments
// included.
#include "engine/kernels/adam.h"

#include <cmath>
#include <vector>

#include "base/parallel.h"
#include "engine/kernels/simd.h"

namespace squall {
namespace {

constexpr int64_t kSteps = 20000;

struct Correction {
  float first, second;
};

/// Returns the reciprocals of Adam's two bias corrections. By the end of the table both are 1 to a
/// float's precision, so later steps use the last entry.
Correction correction_at(int64_t step) {
  static const std::vector<Correction> table = [] {
    std::vector<Correction> all;
    for (int t = 1; t <= kSteps; ++t) {
      all.push_back({static_cast<float>(1 / (1 - std::pow(kAdamFirstDecay, t))),
                     static_cast<float>(1 / (1 - std::pow(kAdamSecondDecay, t)))});
    }
    return all;
  }();
  return table[std::clamp<int64_t>(step, 1, kSteps) - 1];
}

void update(const AdamArrays& arrays, int64_t at, std::span<const float> gradient, int64_t step,
            double rate, double weight_decay) {
  simd::adam({&arrays.values[at], &arrays.first[at], &arrays.second[at], gradient.data(),
              std::ssize(gradient), adam_step(step, rate), static_cast<float>(weight_decay)});
}

}  // namespace

AdamStep adam_step(int64_t step, double rate) {
  const Correction correction = correction_at(step);
  return {static_cast<float>(rate) * correction.first, correction.second};
}

std::vector<AdamStep> adam_steps(double rate) {
  std::vector<AdamStep> steps;
  for (int64_t step = 1; step <= kSteps; ++step) steps.push_back(adam_step(step, rate));
  return steps;
}

void adam_dense(const AdamArrays& arrays, std::span<const float> gradient, int64_t step,
                double rate, double weight_decay) {
  parallel_for(std::ssize(gradient), 1 << 16, [&](int64_t begin, int64_t end) {
    update(arrays, begin, gradient.subspan(begin, end - begin), step, rate, weight_decay);
  });
}

void adam_rows(const AdamArrays& arrays, std::span<int32_t> steps, std::span<const int64_t> rows,
               const RowView& gradients, double rate) {
  constexpr int64_t kRowsAhead = 4;
  const int64_t width = gradients.width;
  parallel_for(std::ssize(rows), 1 << 10, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (i + kRowsAhead < end) {
        const int64_t next = rows[i + kRowsAhead];
        for (const auto array : {arrays.values, arrays.first, arrays.second}) {
          simd::prefetch_row(&array[next * width], width);
        }
        __builtin_prefetch(&steps[next]);
      }
      update(arrays, rows[i] * width, {gradients.rows[i], static_cast<size_t>(width)},
             ++steps[rows[i]], rate, 0);
    }
  });
}

}  // namespace squall
