// The operations that are sums of rows. The gradient of a sum is a sum along the way back.
#include "engine/program/operations.h"

namespace squall::taped {
namespace {

constexpr simt::Division kRowParts{128, 256};

/// Terms that add up all the rows of x, in two rounds so that no thread has many.
SumTerms all_rows(Tape& tape, const Value& x) {
  const Value parts =
      tape.matrix({kRowParts.most_parts_of(static_cast<int32_t>(x.rows.bound))}, x.width);
  SumTerms within = SumTerms::of(x);
  within.walk = simt::Walk::kPart;
  within.division = kRowParts;
  tape.add_sum(parts.first(x.rows), {within}, {.division = kRowParts});
  return {.source = parts,
          .path = {.rows = x.rows},
          .walk = simt::Walk::kAcrossParts,
          .division = kRowParts,
          .height = 1};
}

SumTerms terms_of(const Part& part) {
  return {.source = part.rows,
          .path = part.wiring ? part.wiring->to : Path{part.rows.rows},
          .weights = part.weights,
          .scale = part.scale,
          .first_column = static_cast<int32_t>(part.first_column)};
}

void differentiate_part(Tape& tape, const Part& part, const Value& gradient) {
  const Value own = gradient.columns(part.first_column, terms_of(part).width());
  tape.add_gradient(part.rows, {.source = own,
                                .path = part.wiring ? part.wiring->back : Path{part.rows.rows},
                                .weights = part.weights,
                                .joins_heads = true,
                                .scale = part.scale});
  if (part.weights.node < 0 || !part.wiring) return;
  ensure(part.scale == 1, "weights that are learned take no further scale");
  const Value dots = edge_dots(tape, part.rows.detached(), own, {*part.wiring});
  tape.add_gradient(part.weights, SumTerms::of(dots));
}

}  // namespace

Value sum(Tape& tape, const Extent& rows, int64_t width, const std::vector<Part>& parts,
          Then then) {
  std::vector<SumTerms> terms;
  std::vector<Value> inputs;
  for (const Part& part : parts) {
    terms.push_back(terms_of(part));
    inputs.insert(inputs.end(), {part.rows, part.weights});
  }
  const Value out = tape.matrix(rows, width);
  tape.add_sum(out, terms, {.rectifies = then == Then::kRelu});
  const Value result = tape.follow(out, inputs, [&tape, parts](const Value& gradient) {
    for (const Part& part : parts) differentiate_part(tape, part, gradient);
  });
  if (then == Then::kRelu) tape.gate(result);
  return result;
}

Value gather(Tape& tape, const Value& rows, const Wiring& wiring, const Value& weights) {
  const Part part{rows, wiring, weights};
  return sum(tape, wiring.to.rows, terms_of(part).width(), {part});
}

Value pick_in_place(Tape& tape, const Value& rows, const Wiring& wiring) {
  if (rows.places) return gather(tape, rows, wiring);
  Value view = rows.first(wiring.to.rows);
  view.places = wiring.to.members;
  return tape.follow(view, {rows}, [&tape, rows, wiring](const Value& gradient) {
    tape.add_gradient(rows, {gradient, wiring.back});
  });
}

Value plain(Tape& tape, const Value& x) {
  return x.is_plain() ? x : sum(tape, x.rows, x.width, {{x}});
}

Value keep(Tape& tape, const Value& x) {
  if (!x) return {};
  const Value kept = Value::of(tape.program.keep<float>(x.rows.bound * x.width), x.rows, x.width);
  tape.add_sum(kept, {SumTerms::of(x)}, {});
  return kept;
}

Value relu(Tape& tape, const Value& x) { return sum(tape, x.rows, x.width, {{x}}, Then::kRelu); }

Value add(Tape& tape, const Value& a, const Value& b, float scale_of_b) {
  return sum(tape, a.rows, a.width, {{a}, {.rows = b, .scale = scale_of_b}});
}

Value join_columns(Tape& tape, const std::vector<Value>& pieces) {
  std::vector<Part> parts;
  int64_t width = 0;
  for (const Value& piece : pieces)
    parts.push_back({.rows = piece, .first_column = std::exchange(width, width + piece.width)});
  return sum(tape, pieces.front().rows, width, parts);
}

Value repeat(Tape& tape, const Value& row, const Extent& rows) {
  Value view = row.first(rows);
  view.row_stride = 0;
  return tape.follow(view, {row}, [&tape, row](const Value& gradient) {
    tape.add_gradient(row, all_rows(tape, gradient));
  });
}

Value sum_rows(Tape& tape, const Value& x) {
  const Value out = tape.matrix({1}, x.width);
  tape.add_sum(out, {all_rows(tape, x)}, {});
  return tape.follow(out, {x}, [&tape, x](const Value& gradient) {
    tape.add_gradient(x, SumTerms::of(repeat(tape, gradient, x.rows)));
  });
}

std::vector<Value> split_rows(Tape& tape, const Value& x, int64_t width) {
  const Value gradient = tape.matrix(x.rows, x.width);
  tape.add_gradient(x, SumTerms::of(gradient));
  std::vector<Value> matrices;
  for (int64_t row = 0; row < x.rows.bound; ++row) {
    const Value own =
        Value::of(x.data.part<float>(row * x.row_stride, x.width), {x.width / width}, width);
    matrices.push_back(tape.learn_into(own, gradient.data.part<float>(row * x.width, x.width),
                                       Tape::Call::kAlways));
  }
  return matrices;
}

}  // namespace squall::taped
