// What attention and pooling do along the edges of a segment. But for `EdgeDots`, a team takes one
// column of one segment: a lone thread if the segment is short, and a warp if it is long. Work that
// is given `upstream` computes the gradient instead.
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

inline constexpr int kLongRunEdges = 128;

/// One column of one segment, and the thread's share of its edges.
template <int kThreads>
struct Team {
  Thread thread;
  int32_t segment, column, begin, end;

  template <typename Visit>
  SQUALL_DEVICE void for_edges(const Visit& visit) const {
    for (int32_t edge = begin + thread.lane() % kThreads; edge < end; edge += kThreads) visit(edge);
  }
  SQUALL_DEVICE float sum(float own) const { return kThreads == 1 ? own : warp_sum(thread, own); }
  SQUALL_DEVICE float max(float own) const { return kThreads == 1 ? own : warp_max(thread, own); }
  SQUALL_DEVICE bool leads() const { return thread.lane() % kThreads == 0; }
};

/// The segments that a job works along.
struct SegmentCells {
  ConstInts offsets;
  Count segments;
  int32_t width;
};

template <typename Work>
struct AlongShortRuns {
  SegmentCells cells;
  Work work;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_cell(thread, *cells.segments, cells.width, [&](int32_t segment, int32_t column) {
      const int32_t begin = cells.offsets[segment], end = cells.offsets[segment + 1];
      if (end - begin <= kLongRunEdges) work(Team<1>{thread, segment, column, begin, end});
    });
  }
};

/// A warp looks at 32 segments at once, and takes one column of those that are long.
template <typename Work>
struct AlongLongRuns {
  SegmentCells cells;
  Work work;

  SQUALL_DEVICE void operator()(Thread thread) const {
    const int32_t segments = *cells.segments, groups = (segments + kWarpThreads - 1) / kWarpThreads;
    for_each_on_warp(thread, int64_t{groups} * cells.width, [&](int64_t turn) {
      const auto first = static_cast<int32_t>(turn / cells.width) * kWarpThreads,
                 column = static_cast<int32_t>(turn % cells.width), own = first + thread.lane();
      uint32_t longs =
          ballot(own < segments && cells.offsets[own + 1] - cells.offsets[own] > kLongRunEdges);
      for (int32_t segment = first; longs != 0; longs >>= 1, ++segment) {
        if ((longs & 1) == 0) continue;
        work(Team<kWarpThreads>{thread, segment, column, cells.offsets[segment],
                                cells.offsets[segment + 1]});
      }
    });
  }
};

/// For the gradient, `in` is the softmax itself.
struct SegmentSoftmax {
  Strided in, upstream, out;

  template <int kThreads>
  SQUALL_DEVICE void operator()(const Team<kThreads>& team) const {
    const int32_t column = team.column;
    float most = -INFINITY, sum = 0;
    if (upstream) {
      team.for_edges([&](int32_t e) { sum += in(e, column) * upstream(e, column); });
      sum = team.sum(sum);
      team.for_edges(
          [&](int32_t e) { out(e, column) = in(e, column) * (upstream(e, column) - sum); });
      return;
    }
    team.for_edges([&](int32_t e) { most = greater(most, in(e, column)); });
    most = team.max(most);
    team.for_edges([&](int32_t e) { sum += expf(in(e, column) - most); });
    sum = team.sum(sum);
    team.for_edges([&](int32_t e) { out(e, column) = expf(in(e, column) - most) / sum; });
  }
};

/// LeakyReLU(edge + destination), less the destination's term times the slope at the segment's
/// first edge. learn/models/attention_layers.cpp says why.
struct LeakySums {
  float slope;
  Strided edges, dests, upstream, out, dests_out;

  template <int kThreads>
  SQUALL_DEVICE void operator()(const Team<kThreads>& team) const {
    const int32_t column = team.column;
    const float dest = dests(team.segment, column);
    const auto slope_at = [&](int32_t e) { return edges(e, column) + dest > 0 ? 1 : slope; };
    const float first = slope_at(team.begin);
    float sum = 0;
    team.for_edges([&](int32_t e) {
      const float own = slope_at(e);
      if (upstream) sum += upstream(e, column) * (own - first);
      out(e, column) =
          upstream ? upstream(e, column) * own : edges(e, column) * own + dest * (own - first);
    });
    if (!upstream) return;
    sum = team.sum(sum);
    if (team.leads()) dests_out(team.segment, column) = sum;
  }
};

/// The greatest of each segment's sources, or NaN if any is. The gradient has a row for each edge,
/// and is shared evenly among the edges that reach the maximum.
struct SegmentMax {
  ConstInts members;
  Strided in, upstream, out;

  template <int kThreads>
  SQUALL_DEVICE void operator()(const Team<kThreads>& team) const {
    const int32_t column = team.column;
    const auto at = [&](int32_t e) { return in(members ? members[e] : e, column); };
    float most = -INFINITY, nans = 0, ties = 0;
    team.for_edges([&](int32_t e) {
      const float value = at(e);
      most = greater(most, value);
      nans += static_cast<float>(value != value);
    });
    most = team.max(most);
    if (!upstream) {
      nans = team.sum(nans);
      if (team.leads()) out(team.segment, column) = nans > 0 ? NAN : most;
      return;
    }
    team.for_edges([&](int32_t e) { ties += static_cast<float>(at(e) == most); });
    const float share = upstream(team.segment, column) / team.sum(ties);
    team.for_edges([&](int32_t e) { out(e, column) = at(e) == most ? share : 0; });
  }
};

}  // namespace squall::simt
