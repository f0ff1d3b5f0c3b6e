// Rows that are sums of other rows. This one kernel gathers, averages neighbours, sums them with
// attention, joins the relations that enter a node, and adds up gradients.
//
// A warp makes up to 128 columns of one row, and adds its terms in a fixed order, with no atomic
// operation. A long run of terms would keep one warp busy for long, so the aligned pieces of such
// runs are summed first by another job, and stand in for their terms.
#pragma once

#include "engine/simt/threads.h"

namespace squall::simt {

inline constexpr int kPieceTerms = 64;
inline constexpr int kLaneColumns = 4, kWarpColumns = kLaneColumns * kWarpThreads;

/// Which positions give the terms of row i.
enum class Walk : uint8_t {
  /// Position i, if i is below `count`.
  kOne,
  /// The positions from `offsets[i]` up to `offsets[i + 1]`, if i is below `count`.
  kRun,
  /// Piece i of the positions of the `count` runs, if it lies within one run.
  kPiece,
  /// Part i of `count` positions, as `division` makes the parts.
  kPart,
  /// Position i of each of the parts that `division` makes of `count`, which lie `height` apart.
  kAcrossParts
};

/// One list of terms for each row. A position stands for the edge `order[position]`, and an edge
/// for the row `members[edge]` of the source. Without these arrays, each stands for itself.
struct Summand {
  StoredRows source;
  /// The columns of the result that it adds to.
  int32_t first_column, width;
  Walk walk;
  Count count;
  ConstInts offsets, order, members;
  Division division;
  int32_t height;
  float scale;
  /// If set, a weight for each edge and head. Heads are `head_width` columns wide. Either the
  /// result has one for each weight, or the source has `joined_heads` of them, which are added.
  Strided weights;
  int32_t head_width, joined_heads;
  /// If set, the sums of the pieces of the runs, as wide as the summand.
  Strided pieces;
};

/// One lane's share of a row.
class LaneSums {
 public:
  SQUALL_DEVICE explicit LaneSums(int32_t first_column) : first_column_(first_column) {}

  SQUALL_DEVICE void add(const Summand& from, int32_t row) {
    if (!aim_at(from)) return;
    const int32_t count = *from.count;
    if (from.walk == Walk::kOne) {
      if (row < count) add_terms(from, row, 1, 1);
    } else if (from.walk == Walk::kRun) {
      if (row < count) add_run(from, from.offsets[row], from.offsets[row + 1]);
    } else if (from.walk == Walk::kPiece) {
      const int32_t first = row * kPieceTerms;
      const int32_t end = first_not(0, count, [&](int32_t i) { return from.offsets[i] <= first; });
      if (from.offsets[end] - first >= kPieceTerms) add_terms(from, first, kPieceTerms, 1);
    } else if (from.walk == Walk::kPart) {
      const int32_t span = from.division.terms_in_part(count);
      add_terms(from, row * span, lesser(span, count - row * span), 1);
    } else {
      add_terms(from, row, from.division.parts(count), from.height);
    }
  }

  float sums[kLaneColumns] = {};  // NOLINT(modernize-avoid-c-arrays)

 private:
  /// Works out which of the summand's columns and heads this lane has. Returns false for none.
  SQUALL_DEVICE bool aim_at(const Summand& from) {
    bool has_any = false;
    SQUALL_UNROLL
    for (int j = 0; j < kLaneColumns; ++j) {
      const int32_t column = first_column_ + j * kWarpThreads - from.first_column;
      const bool is_inside = column >= 0 && column < from.width;
      heads_[j] = is_inside && column >= from.head_width ? column / from.head_width : 0;
      columns_[j] = is_inside ? column - heads_[j] * from.head_width : -1;
      has_any = has_any || is_inside;
    }
    return has_any;
  }

  SQUALL_DEVICE void add_run(const Summand& from, int32_t begin, int32_t end) {
    const int32_t first_piece = (begin + kPieceTerms - 1) / kPieceTerms,
                  end_piece = from.pieces ? end / kPieceTerms : 0;
    if (first_piece < end_piece) {
      add_terms(from, begin, first_piece * kPieceTerms - begin, 1);
      for (int32_t piece = first_piece; piece < end_piece; ++piece) {
        SQUALL_UNROLL
        for (int j = 0; j < kLaneColumns; ++j) {
          if (columns_[j] >= 0)
            sums[j] += from.pieces(piece, heads_[j] * from.head_width + columns_[j]);
        }
      }
      begin = end_piece * kPieceTerms;
    }
    add_terms(from, begin, end - begin, 1);
  }

  /// Finds several terms' rows before it reads any, so that the reads overlap.
  SQUALL_DEVICE void add_terms(const Summand& from, int32_t first, int32_t count, int32_t step) {
    constexpr int kAtOnce = 4;
    for (int32_t done = 0; done < count; done += kAtOnce) {
      int32_t edges[kAtOnce], places[kAtOnce];  // NOLINT(modernize-avoid-c-arrays)
      SQUALL_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const int32_t position = done + k < count ? first + (done + k) * step : -1;
        edges[k] = from.order && position >= 0 ? from.order[position] : position;
        places[k] =
            from.source.place_of(from.members && position >= 0 ? from.members[edges[k]] : edges[k]);
      }
      for (int32_t head = 0; head < from.joined_heads; ++head) {
        SQUALL_UNROLL
        for (int k = 0; k < kAtOnce; ++k) {
          SQUALL_UNROLL
          for (int j = 0; j < kLaneColumns; ++j) {
            if (places[k] < 0 || columns_[j] < 0) continue;
            const float weight = from.weights ? from.weights(edges[k], heads_[j] + head) : 1;
            sums[j] +=
                from.scale * weight * from.source(places[k], head * from.head_width + columns_[j]);
          }
        }
      }
    }
  }

  int32_t first_column_;
  int32_t columns_[kLaneColumns], heads_[kLaneColumns];  // NOLINT(modernize-avoid-c-arrays)
};

/// Each row of `out` becomes the sum of its terms in all the summands.
struct Sum {
  DeviceArray<const Summand> summands;
  Strided out;
  /// The result has a row for each of the parts that `division` makes of `count`.
  Count count;
  Division division;
  int32_t width;
  /// Whether a ReLU follows.
  bool rectifies;
  /// If set, the result is kept only where this is above zero, as the gradient of a ReLU is.
  Strided gate;

  SQUALL_DEVICE void operator()(Thread thread) const {
    const int32_t across = (width + kWarpColumns - 1) / kWarpColumns;
    for_each_on_warp(thread, int64_t{division.parts(*count)} * across, [&](int64_t turn) {
      const auto row = static_cast<int32_t>(across == 1 ? turn : turn / across);
      const auto first =
          static_cast<int32_t>(turn - int64_t{row} * across) * kWarpColumns + thread.lane();
      if (first >= width) return;
      LaneSums lane(first);
      for (int i = 0; i < summands.size; ++i) {
        const Summand summand = summands[i];
        lane.add(summand, row);
      }
      SQUALL_UNROLL
      for (int j = 0; j < kLaneColumns; ++j) {
        const int32_t column = first + j * kWarpThreads;
        if (column >= width) break;
        const bool is_cut = (rectifies && lane.sums[j] < 0) || (gate && gate(row, column) <= 0);
        out(row, column) = is_cut ? 0 : lane.sums[j];
      }
    });
  }
};

}  // namespace squall::simt
