// What attention and pooling do along the edges of a segment. But for `EdgeDots`, one thread takes
// one column of one segment. A job that is given `upstream` computes the gradient instead.
#pragma once

#include <cmath>

#include "engine/simt/threads.h"

namespace squall::simt {

/// For each edge and head, the dot product of the edge's source with that head of its segment's
/// query. Each head of a query is `width` columns, as wide as a source.
struct EdgeDots {
  StoredRows sources;
  Strided queries, out;
  ConstInts members, run_of_edge;
  Count edges;
  int32_t width, heads;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_cell(thread, *edges, heads, [&](int32_t edge, int32_t head) {
      const int32_t place = sources.place_of(members ? members[edge] : edge),
                    run = run_of_edge[edge];
      float sum = 0;
      for (int32_t i = 0; place >= 0 && i < width; ++i)
        sum += sources(place, i) * queries(run, head * width + i);
      out(edge, head) = sum;
    });
  }
};

/// The segments that a job works along.
struct SegmentCells {
  ConstInts offsets;
  Count segments;
  int32_t width;

  /// Calls `visit(segment, column, begin, end)`.
  template <typename Visit>
  SQUALL_DEVICE void for_each(Thread thread, const Visit& visit) const {
    for_each_cell(thread, *segments, width, [&](int32_t segment, int32_t column) {
      visit(segment, column, offsets[segment], offsets[segment + 1]);
    });
  }
};

/// For the gradient, `in` is the softmax itself.
struct SegmentSoftmax {
  SegmentCells cells;
  Strided in, upstream, out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    cells.for_each(thread, [&](int32_t /*segment*/, int32_t column, int32_t begin, int32_t end) {
      float most = -INFINITY, sum = 0;
      if (upstream) {
        for (int32_t e = begin; e < end; ++e) sum += in(e, column) * upstream(e, column);
        for (int32_t e = begin; e < end; ++e)
          out(e, column) = in(e, column) * (upstream(e, column) - sum);
        return;
      }
      for (int32_t e = begin; e < end; ++e) most = greater(most, in(e, column));
      for (int32_t e = begin; e < end; ++e) sum += expf(in(e, column) - most);
      for (int32_t e = begin; e < end; ++e) out(e, column) = expf(in(e, column) - most) / sum;
    });
  }
};

/// LeakyReLU(edge + destination), less the destination's term times the slope at the segment's
/// first edge. learn/models/attention_layers.cpp says why.
struct LeakySums {
  SegmentCells cells;
  float slope;
  Strided edges, dests, upstream, out, dests_out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    cells.for_each(thread, [&](int32_t segment, int32_t column, int32_t begin, int32_t end) {
      const float dest = dests(segment, column);
      const auto slope_at = [&](int32_t e) { return edges(e, column) + dest > 0 ? 1 : slope; };
      const float first = slope_at(begin);
      float sum = 0;
      for (int32_t e = begin; e < end; ++e) {
        const float own = slope_at(e);
        if (upstream) sum += upstream(e, column) * (own - first);
        out(e, column) =
            upstream ? upstream(e, column) * own : edges(e, column) * own + dest * (own - first);
      }
      if (upstream) dests_out(segment, column) = sum;
    });
  }
};

/// The greatest of each segment's sources. The gradient has a row for each edge, and is shared
/// evenly among the edges that reach the maximum.
struct SegmentMax {
  SegmentCells cells;
  ConstInts members;
  Strided in, upstream, out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    cells.for_each(thread, [&](int32_t segment, int32_t column, int32_t begin, int32_t end) {
      const auto at = [&](int32_t e) { return in(members ? members[e] : e, column); };
      float most = -INFINITY, ties = 0;
      for (int32_t e = begin; e < end; ++e) {
        const float value = at(e);
        ties = value > most ? 1 : ties + static_cast<float>(value == most);
        if (value > most || value != value) most = value;
      }
      if (!upstream) out(segment, column) = most;
      for (int32_t e = begin; upstream && e < end; ++e)
        out(e, column) = at(e) == most ? upstream(segment, column) / ties : 0;
    });
  }
};

}  // namespace squall::simt
