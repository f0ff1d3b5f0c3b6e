#pragma once

#include <span>

#include "engine/kernels/fused_layer.h"

namespace squall {

/// Of the LeakyReLU in additive attention.
inline constexpr float kAttentionSlope = 0.2F;

/// How a source x scores for a destination d and a head h.
enum class Scoring : bool {
  /// LeakyReLU((x keys)[h] + queries[d, h]).
  kAdditive,
  /// Head h of (x keys), dotted with head h of queries[d].
  kDot
};

/// Adds, to each head of each segment's row of one output, the sum of that head of its sources
/// times `values`, weighted by the softmax of their scores; and then `bias`, if it is defined.
struct AttentionTerm {
  int table;
  SharedSegments segments;
  int output;
  /// `queries` has a row for each row of the output.
  at::Tensor keys, queries, values, bias;
};

/// A whole layer: output i has `output_rows[i]` rows, each the sum of its terms. It is
/// differentiable in the handles and the terms' tensors, and the same on any number of threads.
Tensors attend_project(Scoring scoring, int64_t heads, std::span<const Table> tables,
                       std::span<const AttentionTerm> terms, std::span<const int64_t> output_rows,
                       int64_t width);

}  // namespace squall
