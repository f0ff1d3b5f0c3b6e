// The reductions over each destination's edges, on the CPU. A result with a row for each segment or
// edge is divided among the threads by segment. A result with a row for each source is divided by
// ranges of sources, and each thread scans all the edges for its own. Either way one thread writes
// a row, taking the edges in order, so no atomics are needed and the sums are repeatable.
//
// The gradient of a maximum is divided evenly among the sources that tie for it.
#include "engine/kernels/segment_ops.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "engine/kernels/simd.h"

namespace squall {
namespace {

constexpr int64_t kSegmentsInRun = 256;

/// Calls `body(segment, first edge, end edge)` on all threads.
void for_segments(const Segments& segments, const auto& body) {
  parallel_for(segments.size(), kSegmentsInRun, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i, segments.offsets[i], segments.offsets[i + 1]);
  });
}

/// Calls `body(segment, edge, source)` for every edge. All the edges of one source go to the same
/// thread, in order, so `body` may write that source's row without a lock.
void for_edges_by_source(const Segments& segments, int64_t sources, const auto& body) {
  const int64_t share = std::max<int64_t>(1024, divide_up(sources, loop_threads()));
  parallel_for(sources, share, [&](int64_t begin, int64_t end) {
    for (int64_t i = 0; i < segments.size(); ++i) {
      for (int64_t edge = segments.offsets[i]; edge < segments.offsets[i + 1]; ++edge) {
        const LocalId source = segments.sources[edge];
        if (source >= begin && source < end) body(i, edge, source);
      }
    }
  });
}

void add_by_head(float* to, const float* from, const float* weights, int64_t heads, int64_t width) {
  if (heads == 1) return simd::add_scaled(to, from, *weights, width);
  const int64_t depth = width / heads;
  for (int64_t head = 0; head < heads; ++head, to += depth, from += depth) {
    const float weight = weights[head];
#pragma omp simd
    for (int64_t j = 0; j < depth; ++j) to[j] += weight * from[j];
  }
}

/// With one head, a segment's sum stays in registers.
Matrix mix_into_segments(const Matrix& table, const Matrix& weights, const Segments& segments) {
  const Matrix sums = Matrix::allocate(segments.size(), table.width);
  parallel_for(sums.rows, kSegmentsInRun, [&](int64_t begin, int64_t end) {
    Buffer<const float*> rows;
    for (int64_t i = begin; i < end; ++i) {
      rows.clear();
      for (const LocalId source : segments.sources_of(i, i + 1))
        simd::prefetch_row(rows.emplace_back(table.row(source)), table.width);
      simd::mix_rows({rows, table.width, weights.row(segments.offsets[i]), 1, 0, 1, sums.row(i)});
    }
  });
  return sums;
}

Matrix sum_into_segments(const Matrix& table, const Matrix& weights, const Segments& segments) {
  if (weights.width == 1) return mix_into_segments(table, weights, segments);
  const Matrix sums = Matrix::zeros(segments.size(), table.width);
  for_segments(segments, [&](int64_t i, int64_t first, int64_t end) {
    for (int64_t edge = first; edge < end; ++edge) {
      add_by_head(sums.row(i), table.row(segments.sources[edge]), weights.row(edge), weights.width,
                  table.width);
    }
  });
  return sums;
}

Matrix sum_into_sources(const Matrix& rows, const Matrix& weights, const Segments& segments,
                        int64_t sources) {
  const Matrix sums = Matrix::zeros(sources, rows.width);
  for_edges_by_source(segments, sources, [&](int64_t i, int64_t edge, LocalId source) {
    constexpr int64_t kAhead = 12;
    if (edge + kAhead < weights.rows)
      simd::prefetch_row(sums.row(segments.sources[edge + kAhead]), sums.width);
    add_by_head(sums.row(source), rows.row(i), weights.row(edge), weights.width, rows.width);
  });
  return sums;
}

Matrix edge_dots(const Matrix& table, const Matrix& queries, int64_t heads,
                 const Segments& segments) {
  const Matrix dots = Matrix::allocate(segments.offsets.back(), heads);
  const int64_t depth = table.width / heads;
  for_segments(segments, [&](int64_t i, int64_t first, int64_t end) {
    for (int64_t edge = first; edge < end; ++edge) {
      const float* source = table.row(segments.sources[edge]);
      for (int64_t head = 0; head < heads; ++head) {
        dots.row(edge)[head] =
            simd::dot(source + head * depth, queries.row(i) + head * depth, depth);
      }
    }
  });
  return dots;
}

at::Tensor with_backward(const Tensors& inputs, const Matrix& output, Backward backward) {
  at::Tensor result = as_tensor(output);
  record_backward(inputs, {result}, std::move(backward));
  return result;
}

at::Tensor softmax(const at::Tensor& scores, const SharedSegments& segments) {
  const Matrix in = as_matrix(scores), out = Matrix::allocate(in.rows, in.width);
  for_segments(*segments, [&](int64_t /*i*/, int64_t first, int64_t end) {
    for (int64_t j = 0; j < in.width; ++j) {
      float most = in.row(first)[j], sum = 0;
      for (int64_t edge = first; edge < end; ++edge) most = std::max(most, in.row(edge)[j]);
      for (int64_t edge = first; edge < end; ++edge)
        sum += out.row(edge)[j] = std::exp(in.row(edge)[j] - most);
      for (int64_t edge = first; edge < end; ++edge) out.row(edge)[j] /= sum;
    }
  });
  return with_backward({scores}, out, [=](const Tensors& gradients) {
    const Matrix from = as_matrix(gradients[0]), to = Matrix::allocate(out.rows, out.width);
    for_segments(*segments, [&](int64_t /*i*/, int64_t first, int64_t end) {
      for (int64_t j = 0; j < out.width; ++j) {
        float mean = 0;
        for (int64_t edge = first; edge < end; ++edge) mean += out.row(edge)[j] * from.row(edge)[j];
        for (int64_t edge = first; edge < end; ++edge)
          to.row(edge)[j] = out.row(edge)[j] * (from.row(edge)[j] - mean);
      }
    });
    return Tensors{as_tensor(to)};
  });
}

at::Tensor weighted_sum(const at::Tensor& table, const at::Tensor& weights,
                        const SharedSegments& segments) {
  const Matrix rows = as_matrix(table), factors = as_matrix(weights);
  const bool learns_weights = wants_gradient(weights);
  return with_backward(
      {table, weights}, sum_into_segments(rows, factors, *segments), [=](const Tensors& gradients) {
        const Matrix from = as_matrix(gradients[0]);
        return Tensors{as_tensor(sum_into_sources(from, factors, *segments, rows.rows)),
                       learns_weights ? as_tensor(edge_dots(rows, from, factors.width, *segments))
                                      : at::Tensor()};
      });
}

at::Tensor dots(const at::Tensor& table, const at::Tensor& queries, int64_t heads,
                const SharedSegments& segments) {
  const Matrix rows = as_matrix(table), asked = as_matrix(queries);
  return with_backward(
      {table, queries}, edge_dots(rows, asked, heads, *segments), [=](const Tensors& gradients) {
        const Matrix from = as_matrix(gradients[0]);
        return Tensors{as_tensor(sum_into_sources(asked, from, *segments, rows.rows)),
                       as_tensor(sum_into_segments(rows, from, *segments))};
      });
}

/// Returns the table's gradient for a maximum. In each column, every source that equals its
/// segment's maximum receives the segment's entry of `shares`.
Matrix spread_over_ties(const Matrix& rows, const Matrix& most, const Matrix& shares,
                        const Segments& segments) {
  const Matrix to = Matrix::allocate(rows.rows, rows.width);
  // A row is cleared as it is first needed, which saves a pass over them all.
  Buffer<uint8_t> cleared(rows.rows, 0);
  const auto clear = [&](int64_t row) {
    if (std::exchange(cleared[row], 1) == 0) std::fill_n(to.row(row), to.width, 0.0F);
  };
  for_edges_by_source(segments, rows.rows, [&](int64_t i, int64_t /*edge*/, LocalId source) {
    clear(source);
    simd::add_where_equal(to.row(source), rows.row(source), most.row(i), shares.row(i), to.width);
  });
  for (int64_t row = 0; row < to.rows; ++row) clear(row);
  return to;
}

at::Tensor max(const at::Tensor& table, const SharedSegments& segments) {
  const Matrix rows = as_matrix(table), most = Matrix::allocate(segments->size(), rows.width);
  const Matrix ties = Matrix::allocate(wants_gradient(table) ? most.rows : 0, rows.width);
  parallel_for(most.rows, kSegmentsInRun, [&](int64_t begin, int64_t end) {
    Buffer<const float*> sources;
    for (const LocalId source : segments->sources_of(begin, end))
      sources.push_back(rows.row(source));
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = segments->offsets[i] - segments->offsets[begin];
      const simd::RowPointers own =
          std::span(sources).subspan(first, segments->offsets[i + 1] - segments->offsets[i]);
      for (size_t at = first + 12; at < std::min(sources.size(), first + own.size() + 12); ++at)
        simd::prefetch_row(sources[at], rows.width);
      simd::max_rows(own, rows.width, most.row(i), ties.rows > 0 ? ties.row(i) : nullptr);
    }
  });
  return with_backward({table}, most, [=](const Tensors& gradients) {
    const Matrix shares = as_matrix(as_tensor(ties).reciprocal_().mul_(gradients[0]));
    return Tensors{as_tensor(spread_over_ties(rows, most, shares, *segments))};
  });
}

}  // namespace

const SegmentOps& fused_segment_ops() {
  static constexpr SegmentOps kOps{softmax, weighted_sum, dots, max};
  return kOps;
}

at::Tensor segment_of_edges(const Segments& segments, c10::Device device) {
  Buffer<LocalId> indices;
  for (LocalId i = 0; i < segments.size(); ++i) indices.resize(segments.offsets[i + 1], i);
  return index_tensor(indices, device);
}

}  // namespace squall
