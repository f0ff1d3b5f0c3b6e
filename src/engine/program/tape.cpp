#include "engine/program/tape.h"

#include "base/error.h"

namespace squall {
namespace {

simt::Summand summand_of(Access& access, const SumTerms& terms, const Value& pieces) {
  const Path& path = terms.path;
  const bool joins = terms.weights && terms.joins_heads;
  return {.source = terms.source.stored(access),
          .first_column = terms.first_column,
          .width = terms.width(),
          .walk = terms.walk.value_or(path.offsets ? simt::Walk::kRun : simt::Walk::kOne),
          .count = access.count(path.rows),
          .offsets = access.read(path.offsets),
          .order = access.read(path.order),
          .members = access.read(path.members),
          .division = terms.division,
          .height = terms.height,
          .scale = terms.scale,
          .weights = terms.weights.strided(access),
          .head_width = joins ? terms.width() : terms.source.width,
          .joined_heads = joins ? terms.weights.width : 1,
          .pieces = pieces.strided(access)};
}

/// Whether the terms are just the rows of a matrix of this shape.
bool is_whole(const SumTerms& terms, const Value& shape) {
  return terms.source.is_plain() && terms.source.width == shape.width &&
         terms.source.row_stride > 0 && terms.path.rows == shape.rows && !terms.path.offsets &&
         !terms.path.members && !terms.weights && !terms.walk && terms.scale == 1;
}

}  // namespace

Value Value::first(const Extent& count) const {
  Value view = *this;
  view.rows = count;
  return view;
}

Value Value::columns(int64_t first, int64_t count) const {
  Value view = *this;
  view.data = data.from_byte(data ? first * (is_half ? 2 : 4) : 0);
  view.width = static_cast<int32_t>(count);
  view.node_column += static_cast<int32_t>(first);
  return view;
}

Value Value::detached() const {
  Value view = *this;
  view.node = -1;
  view.node_column = 0;
  return view;
}

simt::Strided Value::strided(Access& access, Touch how) const {
  ensure(is_plain(), "a kernel that needs a plain matrix gets one");
  return {access.array<float>(data, how), row_stride};
}

simt::StoredRows Value::stored(Access& access) const {
  return {access.read<float>(is_half ? Region() : data),
          access.read<uint16_t>(is_half ? data : Region()), row_stride, access.read(places)};
}

int32_t SumTerms::width() const {
  if (!weights) return source.width;
  return joins_heads ? source.width / weights.width : source.width * weights.width;
}

Value Tape::matrix(const Extent& rows, int64_t width) {
  return Value::of(program.allocate<float>(rows.bound * width), rows, width);
}

Value Tape::follow(Value result, const std::vector<Value>& inputs, Backward backward, Call call) {
  if (std::ranges::all_of(inputs, [](const Value& input) { return input.node < 0; }))
    return result.detached();
  return learn(result, std::move(backward), call);
}

Value Tape::learn(Value value, Backward backward, Call call) {
  value = value.detached();
  if (!learns_) return value;
  nodes_.push_back({value, std::move(backward), call});
  value.node = static_cast<int>(nodes_.size()) - 1;
  return value;
}

Value Tape::learn_into(Value value, Region gradient, Call call) {
  value = learn(value, nullptr, call);
  if (value.node >= 0) nodes_.back().gradient = gradient;
  return value;
}

void Tape::gate(const Value& value) {
  if (value.node >= 0) nodes_[value.node].is_gated = true;
}

void Tape::add_gradient(const Value& value, SumTerms terms) {
  if (value.node < 0) return;
  ensure(terms.width() == value.width, "a gradient is as wide as its value");
  terms.first_column = value.node_column;
  nodes_[value.node].terms.push_back(terms);
}

void Tape::differentiate() {
  learns_ = false;
  for (const Node& node : std::views::reverse(nodes_)) {
    if (node.terms.empty() && node.call == Call::kIfReached) continue;
    const Value gradient = gradient_of(node);
    if (node.backward) node.backward(gradient);
  }
}

Value Tape::gradient_of(const Node& node) {
  const Value& value = node.value;
  if (!node.gradient && !node.is_gated && node.terms.size() == 1 && is_whole(node.terms[0], value))
    return node.terms[0].source.first(value.rows).detached();
  const Value gradient = node.gradient ? Value::of(node.gradient, value.rows, value.width)
                                       : matrix(value.rows, value.width);
  add_sum(gradient, node.terms, {.gate = node.is_gated ? value : Value()});
  return gradient;
}

void Tape::add_sum(const Value& out, const std::vector<SumTerms>& terms,
                   const Finishing& finishing) {
  constexpr simt::Division kPieces{simt::kPieceTerms, INT32_MAX};
  std::vector<Value> pieces(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    const Path& path = terms[i].path;
    // The bound is no reason to do without pieces: it would make the rounding depend on it.
    if (!path.may_run_long || terms[i].walk) continue;
    pieces[i] = matrix({divide_up(path.positions.bound, simt::kPieceTerms)}, terms[i].width());
    SumTerms own = terms[i];
    own.walk = simt::Walk::kPiece;
    own.first_column = 0;
    add_sum(pieces[i].first(path.positions), {own}, {.division = kPieces});
  }
  const int64_t rows = finishing.division.most_parts_of(static_cast<int32_t>(out.rows.bound));
  program.add(blocks_for_warps(rows * divide_up(out.width, simt::kWarpColumns)),
              [=](Access& access) {
                std::vector<simt::Summand> summands;
                for (size_t i = 0; i < terms.size(); ++i)
                  summands.push_back(summand_of(access, terms[i], pieces[i]));
                return simt::Sum{access.list(summands),
                                 out.strided(access, Touch::kShare),
                                 access.count(out.rows),
                                 finishing.division,
                                 out.width,
                                 finishing.rectifies,
                                 finishing.gate.strided(access)};
              });
}

}  // namespace squall
