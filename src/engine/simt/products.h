// The product of two matrices whose sizes may be known only on the device.
//
// A block makes a tile of the result. It brings slabs of both factors into shared memory, and each
// thread keeps a small patch of the tile in registers. The next slab is read from global memory
// while the present one is multiplied. A product with a long inner dimension and a small result,
// such as a weight's gradient, is divided along that dimension, and its parts are written apart.
#pragma once

#include "engine/simt/threads.h"

namespace squall::simt {

inline constexpr int kTileRows = 128, kTileColumns = 64, kSlabDepth = 16;

/// One factor's slab: `kLines` of its rows or columns, at `kSlabDepth` places along the inner
/// dimension. The padding spreads the writes to it over the memory banks.
template <int kLines>
struct alignas(16) Slab {
  static constexpr int kPaddedLines = kLines + 4;

  float values[kSlabDepth * kPaddedLines];  // NOLINT(modernize-avoid-c-arrays)

  SQUALL_DEVICE float operator()(int depth, int line) const {
    return values[depth * kPaddedLines + line];
  }
};

/// One turn of a block's work. The result has `rows` rows in all.
struct ProductTile {
  int32_t row, column, rows, first_depth, end_depth, part;
};

struct ProductSlabs {
  Slab<kTileRows> left;
  Slab<kTileColumns> right;
  /// Here it takes no registers.
  ProductTile tile;
};

/// A part of a factor, which is seen as lines by depth.
struct Window {
  int32_t first_line, end_line, first_depth, end_depth;
};

/// One thread's share of a slab, on its way from global to shared memory. It keeps no addresses,
/// since the registers are better spent on more warps.
template <int kLines>
class SlabShare {
 public:
  SQUALL_DEVICE void read(Strided factor, Window window, int thread) {
    // Neighbouring threads read neighbouring addresses, whichever way the factor is stored.
    by_depth_ = factor.column_stride == 1;
    const int32_t line = window.first_line + first_line(thread),
                  depth = window.first_depth + first_depth(thread);
    const int32_t lines = window.end_line - line, depths = window.end_depth - depth;
    // How far the thread may go in the direction of its steps.
    const int32_t room = lesser(lines, depths) <= 0 ? 0 : (by_depth_ ? lines : depths);
    const int step = by_depth_ ? kLineStep : kDepthStep;
    const int64_t stride = int64_t{by_depth_ ? factor.row_stride : factor.column_stride} * step;
    int64_t at = int64_t{line} * factor.row_stride + int64_t{depth} * factor.column_stride;
    SQUALL_UNROLL
    for (int i = 0; i < kShare; ++i, at += stride)
      held_[i] = i * step < room ? factor.values[at] : 0;
  }

  SQUALL_DEVICE void write(Slab<kLines>& slab, int thread) const {
    const int first = first_depth(thread) * kPaddedLines + first_line(thread);
    const int step = by_depth_ ? kLineStep : kDepthStep * kPaddedLines;
    SQUALL_UNROLL
    for (int i = 0; i < kShare; ++i) slab.values[first + i * step] = held_[i];
  }

 private:
  static constexpr int kShare = kLines * kSlabDepth / kBlockThreads;
  static constexpr int kLineStep = kBlockThreads / kSlabDepth, kDepthStep = kBlockThreads / kLines;
  static constexpr int kPaddedLines = Slab<kLines>::kPaddedLines;

  SQUALL_DEVICE int first_line(unsigned thread) const {
    return by_depth_ ? thread / kSlabDepth : thread % kLines;
  }
  SQUALL_DEVICE int first_depth(unsigned thread) const {
    return by_depth_ ? thread % kSlabDepth : thread / kLines;
  }

  bool by_depth_;
  float held_[kShare];  // NOLINT(modernize-avoid-c-arrays)
};

/// `out` becomes `left` times `right`.
struct Product {
  Strided left, right, out;
  Count rows, depth;
  int32_t columns;
  /// How the inner dimension is divided. Part i is written `i * part_stride` floats after `out`.
  Division division;
  int32_t part_stride;

  SQUALL_DEVICE void operator()(Thread thread, ProductSlabs& slabs) const {
    for (int32_t turn = thread.block;; turn += thread.blocks) {
      // These are worked out for each tile, so that they take no registers while it is made.
      const int32_t height = *rows, length = *depth, span = division.terms_in_part(length);
      const int32_t across = (columns + kTileColumns - 1) / kTileColumns;
      const int32_t tiles = (height + kTileRows - 1) / kTileRows * across;
      if (turn >= tiles * division.parts(length)) return;
      if (thread.index == 0) {
        const int32_t part = turn / tiles, tile = turn % tiles, first = part * span;
        slabs.tile = {tile / across * kTileRows,
                      tile % across * kTileColumns,
                      height,
                      first,
                      first + lesser(span, length - first),
                      part};
      }
      sync_block();
      multiply(thread, slabs);
      sync_block();
    }
  }

 private:
  static constexpr int kPatchRows = 8, kPatchColumns = 4;

  SQUALL_DEVICE void multiply(Thread thread, ProductSlabs& slabs) const {
    const ProductTile& tile = slabs.tile;
    SlabShare<kTileRows> lefts;
    SlabShare<kTileColumns> rights;
    const auto read = [&](int32_t at) {
      lefts.read(left, {tile.row, tile.rows, at, tile.end_depth}, thread.index);
      rights.read({right.values, right.column_stride, right.row_stride},
                  {tile.column, columns, at, tile.end_depth}, thread.index);
    };
    const unsigned index = thread.index;
    const int row = index / (kTileColumns / kPatchColumns) * kPatchRows,
              column = index % (kTileColumns / kPatchColumns) * kPatchColumns;
    const bool has_work = tile.row + row < tile.rows && tile.column + column < columns;
    float patch[kPatchRows][kPatchColumns] = {};  // NOLINT(modernize-avoid-c-arrays)
    read(tile.first_depth);
    for (int32_t at = tile.first_depth; at < tile.end_depth; at += kSlabDepth) {
      lefts.write(slabs.left, thread.index);
      rights.write(slabs.right, thread.index);
      sync_block();
      read(at + kSlabDepth);
      if (has_work) {
        SQUALL_UNROLL
        for (int k = 0; k < kSlabDepth; ++k) {
          SQUALL_UNROLL
          for (int i = 0; i < kPatchRows; ++i) {
            for (int j = 0; j < kPatchColumns; ++j)
              patch[i][j] += slabs.left(k, row + i) * slabs.right(k, column + j);
          }
        }
      }
      sync_block();
    }
    // The job's own fields would be read again after each write.
    const Strided result = out;
    const int64_t start = int64_t{tile.part} * part_stride, width = columns;
    SQUALL_UNROLL
    for (int i = 0; i < kPatchRows; ++i) {
      SQUALL_UNROLL
      for (int j = 0; j < kPatchColumns; ++j) {
        const int64_t y = tile.row + row + i, x = tile.column + column + j;
        if (y >= tile.rows || x >= width) continue;
        result.values[start + y * result.row_stride + x * result.column_stride] = patch[i][j];
      }
    }
  }
};

}  // namespace squall::simt
