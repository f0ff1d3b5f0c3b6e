// Reductions over each destination's edges. An "edge matrix" has a row for each entry of the
// segments' `sources`, and a "segment matrix" one for each segment. A row's columns are divided
// evenly among the heads. All are differentiable, and the same on any number of threads.
#pragma once

#include "engine/kernels/tensors.h"

namespace squall {

struct SegmentOps {
  /// Takes an edge matrix, and returns the softmax of each of its columns within each segment.
  at::Tensor (*softmax)(const at::Tensor& scores, const SharedSegments& segments);
  /// Returns a segment matrix of the weighted sums of the sources' rows. `weights` is an edge
  /// matrix with a column for each head.
  at::Tensor (*weighted_sum)(const at::Tensor& table, const at::Tensor& weights,
                             const SharedSegments& segments);
  /// Returns an edge matrix with a column for each head: the dot product, within that head, of the
  /// source's row and the segment's row of `queries`.
  at::Tensor (*dots)(const at::Tensor& table, const at::Tensor& queries, int64_t heads,
                     const SharedSegments& segments);
  /// Returns a segment matrix of the greatest value among the sources, column by column. Sources
  /// that tie share the gradient.
  at::Tensor (*max)(const at::Tensor& table, const SharedSegments& segments);
};

const SegmentOps& fused_segment_ops();
const SegmentOps& reference_segment_ops();

/// For each edge, the index of its segment.
at::Tensor segment_of_edges(const Segments& segments, c10::Device device = c10::kCPU);

}  // namespace squall
