// `Product` against three plain loops.
#include "job_test.h"

namespace squall::simt {
namespace {

constexpr float kUntouched = -12345;

struct HostMatrix {
  int32_t row_stride, column_stride;
  std::vector<float> values;

  /// Its lines have `spare` more floats than they need.
  HostMatrix(Key key, int32_t rows, int32_t columns, bool by_rows, int32_t spare)
      : row_stride(by_rows ? columns + spare : 1),
        column_stride(by_rows ? 1 : rows + spare),
        values(whole_numbers(key, int64_t{rows + spare} * (columns + spare))) {}

  float& operator()(int64_t row, int64_t column) {
    return values[row * row_stride + column * column_stride];
  }
};

struct Shape {
  int32_t rows, depth, columns;
  Division division;
  int blocks = 3;
};

class Products : public JobTest {
 protected:
  /// The matrices have room for more rows and depth than the device's counts give them. A bit of
  /// `orders` says for each of the three whether it is stored by rows.
  void check(const Shape& shape, int orders, int32_t spare) {
    const auto [rows, depth, columns, division, blocks] = shape;
    SCOPED_TRACE(testing::Message() << rows << " by " << depth << " by " << columns << ", orders "
                                    << orders << ", spare " << spare);
    HostMatrix left(Key(1), rows, depth, (orders & 1) != 0, spare),
        right(Key(2), depth, columns, (orders & 2) != 0, spare),
        out(Key(3), rows, columns, (orders & 4) != 0, spare);
    const auto part_stride = static_cast<int32_t>(out.values.size());
    std::vector expected(int64_t{part_stride} * division.most_parts, kUntouched);
    const Floats result = put(expected);
    const int32_t span = division.terms_in_part(depth);
    for (int32_t part = 0; part * span < depth; ++part) {
      for (int32_t i = 0; i < rows * columns; ++i) {
        const int32_t row = i / columns, column = i % columns;
        float sum = 0;
        for (int32_t k = part * span; k < std::min(depth, (part + 1) * span); ++k)
          sum += left(row, k) * right(k, column);
        expected[part * part_stride + row * out.row_stride + column * out.column_stride] = sum;
      }
    }
    run(blocks,
        Product{on_device(left), on_device(right),
                Strided{result, out.row_stride, out.column_stride}, stored(rows),
                spare == 0 ? Count{{}, depth} : stored(depth), columns, division, part_stride});
    EXPECT_EQ(get(result), expected);
  }

  Strided on_device(const HostMatrix& matrix) {
    return {put(matrix.values), matrix.row_stride, matrix.column_stride};
  }
};

TEST_F(Products, OddSizesMatchInEveryStorageOrder) {
  for (const Shape& shape : {Shape{1, 1, 1}, Shape{129, 17, 65}, Shape{300, 47, 131},
                             Shape{7, 100, 3}, Shape{256, 32, 128}}) {
    for (int orders = 0; orders < 8; ++orders) {
      for (const int32_t spare : {0, 3}) check(shape, orders, spare);
    }
  }
}

TEST_F(Products, EachPartOfADividedDepthIsWrittenApart) {
  for (const int32_t depth : {1, 40, 41, 199, 1003}) {
    for (const int orders : {6, 5}) check({70, depth, 67, {40, 5}}, orders, 4);
  }
}

TEST_F(Products, AnyNumberOfBlocksDoesAllTheWork) {
  for (const int blocks : {1, 6, 50}) check({260, 20, 100, {}, blocks}, 7, 0);
}

TEST_F(Products, NoRowsOrNoDepthWriteNothing) {
  check({0, 20, 10}, 7, 2);
  check({20, 0, 10, {8, 4}}, 7, 2);
}

TEST_F(Products, AStrideOfZeroRepeatsALine) {
  const Floats out = filled(6, kUntouched);
  run(1, Product{{put<float>({1, 2}), 0, 1},
                 {put<float>({3, 5}), 1, 0},
                 {out, 2, 1},
                 stored(3),
                 stored(2),
                 2});
  EXPECT_EQ(get(out), std::vector(6, 13.0F));
}

}  // namespace
}  // namespace squall::simt
