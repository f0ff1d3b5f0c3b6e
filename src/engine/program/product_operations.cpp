// Products with weights, head by head. Each head is a job of its own, and all share one launch.
#include "engine/program/operations.h"

namespace squall::taped {
namespace {

/// A weight's gradient sums over many rows, and is small. Its parts keep all of a GPU busy.
constexpr simt::Division kDepthParts{512, 64};

/// A block of a matrix, which may be transposed.
struct Block2D {
  Value whole;
  int64_t row, column;
  Extent rows, columns;
  bool is_transposed = false;

  Block2D transposed() const { return {whole, row, column, columns, rows, !is_transposed}; }

  simt::Strided strided(Access& access, Touch how) const {
    const int64_t first = (row * whole.row_stride + column) * int64_t{sizeof(float)};
    simt::Strided matrix{access.array<float>(whole.data.from_byte(first), how), whole.row_stride,
                         1};
    if (is_transposed) std::swap(matrix.row_stride, matrix.column_stride);
    return matrix;
  }
};

Block2D head_of_columns(const Value& x, Heads heads, int64_t head) {
  const int64_t width = x.width / heads.count;
  return {x, 0, head * width, x.rows, {width}};
}

Block2D head_of_weights(const Value& weights, Heads heads, int64_t head) {
  const int64_t height = weights.rows.bound / heads.count;
  const Block2D block = heads.cut == Heads::Cut::kColumns
                            ? head_of_columns(weights, heads, head)
                            : Block2D{weights, head * height, 0, {height}, {weights.width}};
  return heads.transposes ? block.transposed() : block;
}

/// With a division, `out` is the first of the parts, which lie one after another.
void add_product(Program& program, const Block2D& left, const Block2D& right, const Block2D& out,
                 simt::Division division = {}) {
  ensure(left.columns.bound == right.rows.bound, "the factors of a product fit each other");
  const int64_t blocks = divide_up(out.rows.bound, simt::kTileRows) *
                         divide_up(out.columns.bound, simt::kTileColumns) *
                         division.most_parts_of(static_cast<int32_t>(left.columns.bound));
  const int64_t part_stride = division.most_parts > 1 ? out.whole.rows.bound * out.whole.width : 0;
  program.add(blocks, [=](Access& access) {
    return simt::Product{left.strided(access, Touch::kRead),
                         right.strided(access, Touch::kRead),
                         out.strided(access, Touch::kShare),
                         access.count(out.rows),
                         access.count(left.columns),
                         static_cast<int32_t>(out.columns.bound),
                         division,
                         static_cast<int32_t>(part_stride)};
  });
}

/// Room for the parts of a product of this fixed shape, and the terms that add them up.
SumTerms make_parts(Tape& tape, const Value& shape, const Extent& depth) {
  const int64_t parts = kDepthParts.most_parts_of(static_cast<int32_t>(depth.bound));
  return {.source = tape.matrix({parts * shape.rows.bound}, shape.width).first(shape.rows),
          .path = {.rows = depth},
          .walk = simt::Walk::kAcrossParts,
          .division = kDepthParts,
          .height = static_cast<int32_t>(shape.rows.bound)};
}

void differentiate(Tape& tape, const Value& x, const Value& weights, Heads heads,
                   const Value& gradient) {
  const Extent depth{gradient.width / heads.count};
  const bool divides = !x.rows.stored && depth.bound > kDepthParts.least_terms;
  const SumTerms of_x =
      divides ? make_parts(tape, x, depth) : SumTerms::of(tape.matrix(x.rows, x.width));
  const SumTerms of_weights = make_parts(tape, weights, x.rows);
  for (int64_t head = 0; head < heads.count; ++head) {
    const Block2D own = head_of_columns(gradient, heads, head);
    add_product(tape.program, own, head_of_weights(weights, heads, head).transposed(),
                head_of_columns(of_x.source, heads, head),
                divides ? kDepthParts : simt::Division());
    add_product(tape.program, head_of_columns(x, heads, head).transposed(), own,
                head_of_weights(of_weights.source, heads, head), kDepthParts);
  }
  tape.add_gradient(x, of_x);
  tape.add_gradient(weights, of_weights);
}

}  // namespace

Value product(Tape& tape, const Value& x, const Value& weights, Heads heads) {
  const Value rows = plain(tape, x);
  const Value out =
      tape.matrix(x.rows, heads.count * head_of_weights(weights, heads, 0).columns.bound);
  for (int64_t head = 0; head < heads.count; ++head) {
    add_product(tape.program, head_of_columns(rows, heads, head),
                head_of_weights(weights, heads, head), head_of_columns(out, heads, head));
  }
  return tape.follow(out, {rows, weights}, [&tape, rows, weights, heads](const Value& gradient) {
    differentiate(tape, rows, weights, heads, gradient);
  });
}

}  // namespace squall::taped
