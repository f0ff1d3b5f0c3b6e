#pragma once

#include <span>

#include "engine/kernels/rows.h"

namespace squall {

/// The values that Adam updates, with their first and second moments. All three have one shape.
struct AdamArrays {
  std::span<float> values, first, second;
};

/// Applies one step of Adam to every value. `step` counts from 1. The weight decay is added to the
/// gradient, rather than applied to the values separately.
void adam_dense(const AdamArrays& arrays, std::span<const float> gradient, int64_t step,
                double rate, double weight_decay);

/// Applies one step of Adam to the listed `rows`, which must be distinct. `steps` counts the
/// updates that each row of the table has had, and is advanced for these rows.
void adam_rows(const AdamArrays& arrays, std::span<int32_t> steps, std::span<const int64_t> rows,
               const RowView& gradients, double rate);

}  // namespace squall
