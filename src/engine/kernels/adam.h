#pragma once

#include <span>

#include "engine/kernels/rows.h"

namespace squall {

/// Values and their two moments, in the same shape.
struct AdamArrays {
  std::span<float> values, first, second;
};

/// `step` counts from 1. The decay is added to the gradient.
void adam_dense(const AdamArrays& arrays, std::span<const float> gradient, int64_t step,
                double rate, double weight_decay);

/// Updates only the listed `rows`, which are distinct. Each row counts its own `steps`.
void adam_rows(const AdamArrays& arrays, std::span<int32_t> steps, std::span<const int64_t> rows,
               const RowView& gradients, double rate);

}  // namespace squall
