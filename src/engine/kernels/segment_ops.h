// Reductions over each destination's edges. An "edge matrix" has a row for each entry of the
// segments' `sources`, and a "segment matrix" one for each segment. A row's columns are divided
// evenly among the heads. All are differentiable, and the same on any number of threads.
#pragma once

#include "engine/kernels/tensors.h"

namespace squall {

struct SegmentOps {
  /// From an edge matrix: the softmax of each column within each segment.
  at::Tensor (*softmax)(const at::Tensor& scores, const SharedSegments& segments);
  /// A segment matrix: the sum of the sources' rows, each head times its column of the edge matrix.
  at::Tensor (*weighted_sum)(const at::Tensor& table, const at::Tensor& weights,
                             const SharedSegments& segments);
  /// An edge matrix: for each head, the source's row dotted with the row of a segment matrix.
  at::Tensor (*dots)(const at::Tensor& table, const at::Tensor& queries, int64_t heads,
                     const SharedSegments& segments);
  /// A segment matrix: the greatest of the sources' values. Ties share the gradient.
  at::Tensor (*max)(const at::Tensor& table, const SharedSegments& segments);
};

const SegmentOps& fused_segment_ops();
const SegmentOps& reference_segment_ops();

/// For each edge, the index of its segment.
at::Tensor segment_of_edges(const Segments& segments, c10::Device device = c10::kCPU);

}  // namespace squall
