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

/// The positions of a row's terms. Pieces stand for the `gap` positions before term `gap_at`.
struct Terms {
  int32_t first = 0, count = 0, gap_at = 0, gap = 0;

  SQUALL_DEVICE static Terms of(const Summand& from, int32_t row) {
    const int32_t count = *from.count;
    if (from.walk == Walk::kOne) return {row, row < count ? 1 : 0};
    if (from.walk == Walk::kRun) return row < count ? of_run(from, row) : Terms();
    if (from.walk == Walk::kPiece) {
      const int32_t first = row * kPieceTerms;
      const int32_t end = first_not(0, count, [&](int32_t i) { return from.offsets[i] <= first; });
      return {first, from.offsets[end] - first >= kPieceTerms ? kPieceTerms : 0};
    }
    if (from.walk == Walk::kAcrossParts) return {row, from.division.parts(count)};
    const int32_t span = from.division.terms_in_part(count);
    return {row * span, lesser(span, count - row * span)};
  }

  SQUALL_DEVICE static Terms of_run(const Summand& from, int32_t row) {
    const int32_t begin = from.offsets[row], end = from.offsets[row + 1];
    const int32_t first_whole = (begin + kPieceTerms - 1) / kPieceTerms * kPieceTerms;
    const int32_t gap = from.pieces ? greater(0, end / kPieceTerms * kPieceTerms - first_whole) : 0;
    return {begin, end - begin - gap, first_whole - begin, gap};
  }

  /// Gives -1 past the last term.
  SQUALL_DEVICE int32_t position(int32_t i, int32_t step) const {
    return i < count ? first + i * step + (i >= gap_at ? gap : 0) : -1;
  }
};

/// The columns `first + j * kWarpThreads` of one lane, of which only those in [0, width) exist.
struct LaneColumns {
  int32_t first, width;

  SQUALL_DEVICE bool has(int j) const {
    return static_cast<uint32_t>(first + j * kWarpThreads) < static_cast<uint32_t>(width);
  }
  SQUALL_DEVICE bool has_any() const { return has(0) || has(1) || has(2) || has(3); }
};

/// One lane's share of a row. It takes a head at a time, so that a term has one weight for all the
/// lane's columns, and they lie at fixed distances from one address.
class LaneSums {
 public:
  SQUALL_DEVICE explicit LaneSums(int32_t first_column) : first_column_(first_column) {}

  SQUALL_DEVICE void add(const Summand& from, int32_t row) {
    const LaneColumns all{first_column_ - from.first_column, from.width};
    if (!all.has_any()) return;
    const Terms terms = Terms::of(from, row);
    if (terms.gap > 0) add_pieces(from.pieces, terms, all);
    if (terms.count <= 0) return;
    // Every lane of the warp goes through the same heads.
    const int32_t warp_first = (first_column_ & -kWarpThreads) - from.first_column;
    const bool skips_heads = from.joined_heads == 1 && warp_first >= from.head_width;
    for (int32_t head = skips_heads ? warp_first / from.head_width : 0;; ++head) {
      forget_reads();
      const bool joins = from.joined_heads > 1;
      const int32_t start = head * from.head_width, skipped = joins ? 0 : start;
      const LaneColumns columns{first_column_ - from.first_column - skipped,
                                lesser(from.head_width, from.width - skipped)};
      const bool is_past_warp = (first_column_ | (kWarpColumns - 1)) - from.first_column < skipped;
      if (joins ? head == from.joined_heads : columns.width <= 0 || is_past_warp) return;
      if (!columns.has_any()) continue;
      const int32_t first = columns.first + start - skipped;
      if (from.source.halves) {
        add_terms(from, from.source.halves, first, terms, columns, head);
      } else {
        add_terms(from, from.source.floats, first, terms, columns, head);
      }
    }
  }

  float sums[kLaneColumns] = {};  // NOLINT(modernize-avoid-c-arrays)

 private:
  static constexpr int kAtOnce = 4;

  SQUALL_DEVICE void add_pieces(Strided pieces, Terms terms, LaneColumns columns) {
    const int32_t first = (terms.first + terms.gap_at) / kPieceTerms;
    for (int32_t piece = first; piece < first + terms.gap / kPieceTerms; ++piece) {
      SQUALL_UNROLL
      for (int j = 0; j < kLaneColumns; ++j)
        sums[j] += columns.has(j) ? pieces(piece, columns.first + j * kWarpThreads) : 0;
    }
  }

  /// Takes several terms through each stage before the next, so that a stage's reads overlap. The
  /// lane's columns start at column `first` of the source.
  template <typename Stored>
  SQUALL_DEVICE void add_terms(const Summand& from, DeviceArray<const Stored> source, int32_t first,
                               Terms terms, LaneColumns columns, int32_t head) {
    for (int32_t done = 0; done < terms.count; done += kAtOnce) {
      forget_reads();
      // NOLINTBEGIN(modernize-avoid-c-arrays)
      int32_t indices[kAtOnce];
      float weights[kAtOnce];
      Stored values[kAtOnce][kLaneColumns] = {};
      // NOLINTEND(modernize-avoid-c-arrays)
      const int32_t step = from.walk == Walk::kAcrossParts ? from.height : 1;
      SQUALL_UNROLL
      for (int k = 0; k < kAtOnce; ++k) indices[k] = terms.position(done + k, step);
      look_up(from.order, indices);
      const Strided given = from.weights;
      SQUALL_UNROLL
      for (int k = 0; k < kAtOnce; ++k)
        weights[k] = given && indices[k] >= 0 ? given(indices[k], head) : 1;
      look_up(from.members, indices);
      look_up(from.source.places, indices);
      SQUALL_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const int64_t at = int64_t{indices[k]} * from.source.row_stride + first;
        SQUALL_UNROLL
        for (int j = 0; j < kLaneColumns; ++j) {
          if (indices[k] >= 0 && columns.has(j))
            values[k][j] = source[at + int64_t{j} * kWarpThreads];
        }
      }
      SQUALL_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const float factor = indices[k] >= 0 ? from.scale * weights[k] : 0;
        SQUALL_UNROLL
        for (int j = 0; j < kLaneColumns; ++j) {
          if (columns.has(j)) sums[j] += factor * widen(values[k][j]);
        }
      }
    }
  }

  SQUALL_DEVICE static float widen(float value) { return value; }
  SQUALL_DEVICE static float widen(uint16_t half) { return from_half(half); }

  /// Replaces the indices that are not negative by their entries, if there is a table.
  SQUALL_DEVICE static void look_up(ConstInts table, int32_t* indices) {
    if (!table) return;
    SQUALL_UNROLL
    for (int k = 0; k < kAtOnce; ++k) {
      if (indices[k] >= 0) indices[k] = table[indices[k]];
    }
  }

  int32_t first_column_;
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
    // No result that fits in memory has 2^31 turns, and short numbers save registers and time.
    const auto turns = static_cast<uint32_t>(division.parts(*count) * across());
    for (uint32_t turn = thread.block * kBlockWarps + thread.index / kWarpThreads; turn < turns;
         turn += thread.blocks * kBlockWarps) {
      const auto row = static_cast<int32_t>(across() == 1 ? turn : turn / across());
      const int32_t first =
          static_cast<int32_t>(turn - row * across()) * kWarpColumns + thread.lane();
      if (first >= width) continue;
      LaneSums lane(first);
      for (int i = 0; i < static_cast<int>(summands.size); ++i) {
        lane.add(summands[i], row);
        forget_reads();
      }
      write(row, {first, width}, lane.sums);
    }
  }

 private:
  SQUALL_DEVICE int32_t across() const { return (width + kWarpColumns - 1) / kWarpColumns; }

  /// Reads all the gates before it writes, so that those reads overlap.
  SQUALL_DEVICE void write(int32_t row, LaneColumns columns, float* sums) const {
    const Strided gates = gate, result = out;
    SQUALL_UNROLL
    for (int j = 0; j < kLaneColumns; ++j) {
      const float open = gates && columns.has(j) ? gates(row, columns.first + j * kWarpThreads) : 1;
      if (open <= 0 || (rectifies && sums[j] < 0)) sums[j] = 0;
    }
    SQUALL_UNROLL
    for (int j = 0; j < kLaneColumns; ++j) {
      if (columns.has(j)) result(row, columns.first + j * kWarpThreads) = sums[j];
    }
  }
};

}  // namespace squall::simt
