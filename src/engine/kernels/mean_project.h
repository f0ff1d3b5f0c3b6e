#pragma once

#include <span>

#include "engine/kernels/fused_layer.h"

namespace squall {

/// One contribution to a layer, such as a relation's. For each segment, the mean of its sources'
/// rows in `table` is multiplied by `weight` and added to the destination's row of `output`.
struct Term {
  int table;
  SharedSegments segments;
  at::Tensor weight;
  int output;
};

enum class Finish : bool { kNothing, kRelu };

/// Computes a whole layer of means. Output i has `output_rows[i]` rows, and is `bias` plus the
/// terms that name it. The outputs are differentiable in the tables' handles, the weights and the
/// bias, and do not depend on the number of threads.
Tensors mean_project(std::span<const Table> tables, std::span<const Term> terms,
                     std::span<const int64_t> output_rows, const at::Tensor& bias,
                     Finish finish = Finish::kNothing);

}  // namespace squall
