// The models of learn/models once more, as operations on a device's program. Those are the plain
// reference, and docs/models.md has the formulas. The two derive the same keys for dropout.
#pragma once

#include "engine/program/operations.h"
#include "learn/models/model.h"

namespace squall::fused {

using taped::Heads;
using taped::Part;
using taped::Then;
using Function = simt::Function;

/// A model's parameters as values of a tape, whose gradients go to the model's own.
class Parameters {
 public:
  Parameters(Tape& tape, const Model& model);

  /// `rows` rows of `width`, from `first_row` on. The parts that are asked for must not overlap.
  Value part(const std::string& name, int64_t first_row, int64_t rows, int64_t width);

  Tape& tape;
  const Model& model;
  const Region values, gradients;

 private:
  std::map<int64_t, Value> by_offset_;
};

/// The context of one forward pass, as `squall::Pass` is.
struct Pass {
  Parameters& parameters;
  Feeds& feeds;
  /// Gives the current batch's key for dropout. It is set only in training.
  std::function<Key()> key;
  std::string scope;

  Pass in(const std::string& name) const { return {parameters, feeds, key, scope + name}; }
  Pass with(auto part) const {
    Pass derived = *this;
    if (key) derived.key = [=, key = key] { return key().with(part); };
    return derived;
  }

  Tape& tape() const { return parameters.tape; }
  const ModelSpec& spec() const { return parameters.model.spec(); }
  const Schema& schema() const { return parameters.model.schema(); }

  /// A parameter as a matrix as wide as its last dimension, and as one row.
  Value operator[](const std::string& name) const;
  Value row(const std::string& name) const;
  /// One entry of its first dimension.
  Value entry(const std::string& name, int64_t index) const;
  /// That row, for each of the `rows`.
  Value rows(const std::string& name, const Extent& rows) const {
    return taped::repeat(tape(), row(name), rows);
  }

  Value linear(const std::string& name, const Value& x) const;
  Value affine(const std::string& name, const Value& x, Then then = Then::kNothing) const;
  /// `ids` has the original id of each row.
  Value drop(const Value& x, Region ids) const;
  Value norm(const std::string& name, Norm kind, const Value& x) const;
  Value ffn(int64_t layers, Value x, std::optional<Region> ids) const;
};

}  // namespace squall::fused
