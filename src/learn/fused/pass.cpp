#include "learn/fused/pass.h"

#include "engine/device/parameters.h"

namespace squall::fused {
namespace {

using namespace taped;

constexpr float kEpsilon = 1e-5F, kMomentum = 0.1F;

Value layer_norm(Tape& tape, const Value& x) {
  const float share = 1 / static_cast<float>(x.width);
  const Value centred = apply(tape, Function::kAdd, x, sum_groups(tape, x, x.width, share), -1);
  const Value variance = sum_groups(tape, multiply(tape, centred, centred), x.width, share);
  return apply(tape, Function::kDivide, centred,
               apply(tape, Function::kRoot, variance, {}, kEpsilon));
}

/// The host does not know the number of rows. So the choice between the batch's figures and the
/// running ones, which serve for a single row, is made by factors of zero and one.
Value batch_norm(const Pass& pass, const Value& x) {
  Tape& tape = pass.tape();
  const Value facts = tape.matrix({1}, 3);
  tape.program.add(1, [=](Access& access) {
    return simt::DescribeCount{access.count(x.rows), access.write<float>(facts.data)};
  });
  const Value learns = facts.columns(0, 1), share = facts.columns(1, 1),
              unbias = facts.columns(2, 1);
  const auto figure = [&](const std::string& name, const Value& terms, const Value& correction) {
    const Value running = pass.row(name);
    if (!pass.key) return running;
    const Value own = multiply(tape, sum_rows(tape, terms), share),
                replaced = multiply(tape, running.detached(), learns);
    // The change is added to the figure's gradient, and is applied when the model is updated.
    SumTerms change =
        SumTerms::of(add(tape, multiply(tape, own.detached(), correction), replaced, -1));
    change.scale = kMomentum;
    tape.add_gradient(running, change);
    return add(tape, add(tape, running.detached(), replaced, -1), own);
  };
  const Value centred = add(tape, x, repeat(tape, figure("mean", x, learns), x.rows), -1);
  const Value variance = figure("variance", multiply(tape, centred, centred), unbias);
  return apply(tape, Function::kDivide, centred,
               repeat(tape, apply(tape, Function::kRoot, variance, {}, kEpsilon), x.rows));
}

}  // namespace

Parameters::Parameters(Tape& tape, const Model& model)
    : tape(tape),
      model(model),
      values(tape.program.outside(model.on_device()->values())),
      gradients(tape.program.outside(model.on_device()->gradients())) {}

Value Parameters::part(const std::string& name, int64_t first_row, int64_t rows, int64_t width) {
  const int64_t first = model.offset_of(name) + first_row * width;
  Value& value = by_offset_[first];
  if (!value) {
    value = tape.learn_into(Value::of(values.part<float>(first, rows * width), {rows}, width),
                            gradients.part<float>(first, rows * width), Tape::Call::kIfReached);
  }
  ensure(value.rows.bound == rows && value.width == width, "a parameter is taken in one shape");
  return value;
}

Value Pass::operator[](const std::string& name) const {
  const ParameterSpec& parameter = parameters.model.parameter(scope + name);
  return parameters.part(scope + name, 0, parameter.size() / parameter.shape.back(),
                         parameter.shape.back());
}

Value Pass::row(const std::string& name) const {
  return parameters.part(scope + name, 0, 1, parameters.model.parameter(scope + name).size());
}

Value Pass::entry(const std::string& name, int64_t index) const {
  const std::vector<int64_t>& shape = parameters.model.parameter(scope + name).shape;
  return parameters.part(scope + name, index * shape[1], shape[1], shape[2]);
}

Value Pass::linear(const std::string& name, const Value& x) const {
  return product(tape(), x, (*this)[name + "/weight"]);
}

Value Pass::affine(const std::string& name, const Value& x, Then then) const {
  const Value products = linear(name, x);
  return sum(tape(), x.rows, products.width, {{products}, {rows(name + "/bias", x.rows)}}, then);
}

Value Pass::drop(const Value& x, Region ids) const {
  if (!key || spec().dropout == 0) return x;
  return taped::drop(tape(), x, feeds.value(key), ids, spec().dropout);
}

Value Pass::norm(const std::string& name, Norm kind, const Value& x) const {
  if (kind == Norm::kNone) return x;
  const Pass own = in(name + "/");
  const Value whole = plain(tape(), x);
  const Value normed = kind == Norm::kLayer ? layer_norm(tape(), whole) : batch_norm(own, whole);
  return add(tape(), multiply(tape(), normed, own.rows("weight", x.rows)),
             own.rows("bias", x.rows));
}

Value Pass::ffn(int64_t layers, Value x, std::optional<Region> ids) const {
  for (int64_t i = 0; i < layers; ++i)
    x = relu(tape(), product(tape(), x, (*this)[fmt::format("ffn/{}", i)]));
  return layers > 0 && ids ? with("ffn").drop(x, *ids) : x;
}

}  // namespace squall::fused
