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
  float values[kSlabDepth][kLines + 4];  // NOLINT(modernize-avoid-c-arrays)
};

struct ProductSlabs {
  Slab<kTileRows> left;
  Slab<kTileColumns> right;
};

/// One thread's share of reading a factor's slabs. The factor is seen as lines by depth.
template <int kLines>
class SlabReader {
 public:
  SQUALL_DEVICE SlabReader(Strided factor, int32_t first_line, int32_t lines, int thread)
      : factor_(factor),
        first_line_(first_line),
        lines_(lines - first_line),
        // Neighbouring threads read neighbouring addresses, whichever way the factor is stored.
        by_depth_(factor.column_stride == 1),
        line_(by_depth_ ? thread / kSlabDepth : thread % kLines),
        depth_(by_depth_ ? thread % kSlabDepth : thread / kLines) {}

  SQUALL_DEVICE void read(int32_t first_depth, int32_t end_depth) {
    SQUALL_UNROLL
    for (int i = 0; i < kShare; ++i) {
      const bool is_inside = line(i) < lines_ && first_depth + depth(i) < end_depth;
      held_[i] = is_inside ? factor_(first_line_ + line(i), first_depth + depth(i)) : 0;
    }
  }

  SQUALL_DEVICE void write(Slab<kLines>& slab) const {
    SQUALL_UNROLL
    for (int i = 0; i < kShare; ++i) slab.values[depth(i)][line(i)] = held_[i];
  }

 private:
  static constexpr int kShare = kLines * kSlabDepth / kBlockThreads;

  SQUALL_DEVICE int line(int i) const {
    return line_ + (by_depth_ ? i * (kBlockThreads / kSlabDepth) : 0);
  }
  SQUALL_DEVICE int depth(int i) const {
    return depth_ + (by_depth_ ? 0 : i * (kBlockThreads / kLines));
  }

  Strided factor_;
  int32_t first_line_, lines_;
  bool by_depth_;
  int line_, depth_;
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
    const int32_t height = *rows, length = *depth, span = division.terms_in_part(length);
    const int32_t across = (columns + kTileColumns - 1) / kTileColumns;
    const int32_t tiles = (height + kTileRows - 1) / kTileRows * across;
    const int32_t work = tiles * division.parts(length);
    for (int32_t turn = thread.block; turn < work; turn += thread.blocks) {
      const int32_t part = turn / tiles, tile = turn % tiles;
      multiply(thread, slabs,
               {tile / across * kTileRows, tile % across * kTileColumns, height, part * span,
                part * span + lesser(span, length - part * span), part});
    }
  }

 private:
  static constexpr int kPatchRows = 8, kPatchColumns = 4;

  struct Tile {
    int32_t row, column, rows, first_depth, end_depth, part;
  };

  SQUALL_DEVICE void multiply(Thread thread, ProductSlabs& slabs, Tile tile) const {
    SlabReader<kTileRows> lefts(left, tile.row, tile.rows, thread.index);
    SlabReader<kTileColumns> rights({right.values, right.column_stride, right.row_stride},
                                    tile.column, columns, thread.index);
    const int row = thread.index / (kTileColumns / kPatchColumns) * kPatchRows,
              column = thread.index % (kTileColumns / kPatchColumns) * kPatchColumns;
    const bool has_work = tile.row + row < tile.rows && tile.column + column < columns;
    float patch[kPatchRows][kPatchColumns] = {};  // NOLINT(modernize-avoid-c-arrays)
    lefts.read(tile.first_depth, tile.end_depth);
    rights.read(tile.first_depth, tile.end_depth);
    for (int32_t at = tile.first_depth; at < tile.end_depth; at += kSlabDepth) {
      lefts.write(slabs.left);
      rights.write(slabs.right);
      sync_block();
      lefts.read(at + kSlabDepth, tile.end_depth);
      rights.read(at + kSlabDepth, tile.end_depth);
      if (has_work) {
        SQUALL_UNROLL
        for (int k = 0; k < kSlabDepth; ++k) {
          SQUALL_UNROLL
          for (int i = 0; i < kPatchRows; ++i) {
            for (int j = 0; j < kPatchColumns; ++j)
              patch[i][j] += slabs.left.values[k][row + i] * slabs.right.values[k][column + j];
          }
        }
      }
      sync_block();
    }
    SQUALL_UNROLL
    for (int i = 0; i < kPatchRows; ++i) {
      SQUALL_UNROLL
      for (int j = 0; j < kPatchColumns; ++j) {
        const int64_t y = tile.row + row + i, x = tile.column + column + j;
        if (y >= tile.rows || x >= columns) continue;
        out.values[int64_t{tile.part} * part_stride + y * out.row_stride + x * out.column_stride] =
            patch[i][j];
      }
    }
  }
};

}  // namespace squall::simt
