// Matrices in a program, and reverse-mode differentiation of the operations on them.
//
// A gradient is not added up as its parts arrive. Each part is kept as a term, which says where its
// rows are and how they are wired. Once all are known, one job sums them. So a node that many
// relations read gets its gradient in one pass over memory, in a fixed order.
#pragma once

#include <optional>

#include "engine/program/wiring.h"

namespace squall {

/// A matrix, or a view of one. An undefined value has no data.
struct Value {
  Region data;
  Extent rows;
  int32_t width = 0, row_stride = 0;
  /// These two are for rows that are read where they are stored, as `simt::StoredRows` describes.
  bool is_half = false;
  Region places;
  /// The node of the tape that collects its gradient, or -1 for none, and its first column there.
  int node = -1;
  int32_t node_column = 0;

  static Value of(Region data, const Extent& rows, int64_t width) {
    return {data, rows, static_cast<int32_t>(width), static_cast<int32_t>(width)};
  }

  explicit operator bool() const { return width > 0; }
  bool is_plain() const { return !is_half && !places; }

  Value first(const Extent& count) const;
  Value columns(int64_t first, int64_t count) const;
  Value detached() const;

  /// Only a plain value is a `simt::Strided`.
  simt::Strided strided(Access& access, Touch how = Touch::kRead) const;
  simt::StoredRows stored(Access& access) const;
};

/// One list of terms for each row of a sum, as `simt::Summand` describes.
struct SumTerms {
  Value source;
  Path path;
  Value weights;
  /// Whether the source has a head for each weight. Otherwise the result has.
  bool joins_heads = false;
  float scale = 1;
  int32_t first_column = 0;
  /// If set, the walk is not the path's, and `path.rows` counts the terms that are divided.
  std::optional<simt::Walk> walk;
  simt::Division division;
  int32_t height = 0;

  /// Row i takes row i.
  static SumTerms of(const Value& source) { return {source, {.rows = source.rows}}; }

  int32_t width() const;
};

class Tape {
 public:
  /// Unless it `learns`, no value has a gradient.
  Tape(Program& program, bool learns) : program(program), learns_(learns) {}

  bool learns() const { return learns_; }
  Value matrix(const Extent& rows, int64_t width);

  /// Is called with the gradient of a value, unless that is zero and it is not `kAlways` wanted.
  using Backward = std::function<void(const Value&)>;
  enum class Call : bool { kIfReached, kAlways };

  /// Gives `result` a node, if any of the `inputs` has one.
  Value follow(Value result, const std::vector<Value>& inputs, Backward backward,
               Call call = Call::kIfReached);
  /// Gives a value that is not computed a node.
  Value learn(Value value, Backward backward, Call call);
  /// The same for one whose gradient is to be written to `gradient`, which others may share.
  Value learn_into(Value value, Region gradient, Call call);
  /// Says that `value` came from a ReLU, which its node's gradient is to pass through first.
  void gate(const Value& value);

  /// The terms must have no more rows than the value.
  void add_gradient(const Value& value, SumTerms terms);

  /// Adds the jobs of the backward pass.
  void differentiate();

  struct Finishing {
    bool rectifies = false;
    Value gate;
    /// As `simt::Sum` takes it, with `out.rows` as the count.
    simt::Division division{1, INT32_MAX};
  };
  /// Adds the jobs that make `out` the sum of the terms. It records nothing.
  void add_sum(const Value& out, const std::vector<SumTerms>& terms, const Finishing& finishing);

  Program& program;

 private:
  struct Node {
    Value value;
    Backward backward;
    Call call;
    Region gradient;
    bool is_gated = false;
    std::vector<SumTerms> terms;
  };

  Value gradient_of(const Node& node);

  bool learns_;
  std::vector<Node> nodes_;
};

}  // namespace squall
