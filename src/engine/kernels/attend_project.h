#pragma once

#include <span>

#include "engine/kernels/fused_layer.h"

namespace squall {

/// The negative slope of the LeakyReLU in additive attention.
inline constexpr float kAttentionSlope = 0.2F;

/// How the score of a source's row x is computed, for a destination d and a head h.
enum class Scoring : bool {
  /// The score is LeakyReLU((x keys)[h] + queries[d, h]), as in GAT.
  kAdditive,
  /// The score is head h of (x keys), dotted with head h of queries[d], as in HGT.
  kDot
};

/// One relation's contribution to an attention layer. For each segment and head, the scores of the
/// segment's sources go through a softmax. The sources' rows in `table`, times `values`, are summed
/// with those weights, and that head of the sum is added to the destination's row of `output`. If
/// `bias` is defined, it is added once for each segment.
struct AttentionTerm {
  int table;
  SharedSegments segments;
  int output;
  /// `queries` has a row for each row of the output.
  at::Tensor keys, queries, values, bias;
};

/// Computes a whole attention layer. Output i has `output_rows[i]` rows, and is the sum of the
/// terms that name it. The outputs are differentiable in the tables' handles and the terms'
/// tensors, and do not depend on the number of threads.
Tensors attend_project(Scoring scoring, int64_t heads, std::span<const Table> tables,
                       std::span<const AttentionTerm> terms, std::span<const int64_t> output_rows,
                       int64_t width);

}  // namespace squall
