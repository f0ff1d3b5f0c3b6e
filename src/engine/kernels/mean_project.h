#pragma once

#include <span>

#include "engine/kernels/fused_layer.h"

namespace squall {

/// Adds, to each segment's row of one output, the mean of its sources in one table times `weight`.
struct Term {
  int table;
  SharedSegments segments;
  at::Tensor weight;
  int output;
};

enum class Finish : bool { kNothing, kRelu };

/// A whole layer: output i has `output_rows[i]` rows, each the `bias` plus its terms. It is
/// differentiable in the handles, the weights and the bias, and the same on any number of threads.
Tensors mean_project(std::span<const Table> tables, std::span<const Term> terms,
                     std::span<const int64_t> output_rows, const at::Tensor& bias,
                     Finish finish = Finish::kNothing);

}  // namespace squall
