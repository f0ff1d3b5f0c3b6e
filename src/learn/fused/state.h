// Node states that are made only when they are needed, as in learn/models/state.h. A layer folds
// the input projections into its own weights, and reads the stored rows.
#pragma once

#include "learn/fused/pass.h"

namespace squall::fused {

/// One summand of a state: stored rows, times `projection` if that is defined.
struct Factor {
  Value table, projection;

  Value fold(Tape& tape, const Value& weight) const {
    return projection ? taped::product(tape, projection, weight) : weight;
  }
};

/// The states of one type's nodes. It is empty if the sample has none, or they have no input yet.
class State {
 public:
  State() = default;
  explicit State(std::vector<Factor> factors) : factors_(std::move(factors)) {}
  explicit State(const Value& values) : factors_{{values}} {}

  explicit operator bool() const { return !factors_.empty(); }
  const std::vector<Factor>& factors() const { return factors_; }
  Extent count() const { return factors_.front().table.rows; }

  Value values(Tape& tape) const;
  Value first(Tape& tape, const Extent& count) const;
  /// Parts whose sum is the first `count` states times `weight`.
  std::vector<Part> times(Tape& tape, const Extent& count, const Value& weight) const;
  /// That sum, with `bias` added to each row if it is defined.
  Value affine(Tape& tape, const Extent& count, const Value& weight, const Value& bias = {},
               Then then = Then::kNothing) const;

 private:
  /// Each factor's first rows as a plain matrix. They are gathered once for each count.
  const std::vector<Value>& gathered(Tape& tape, const Extent& count) const;

  std::vector<Factor> factors_;
  mutable std::vector<std::vector<Value>> gathered_;
  mutable Value values_;
};

using States = std::vector<State>;

/// A sum that copies nothing if it has one part that is the result already.
Value total(Tape& tape, const Extent& rows, int64_t width, const std::vector<Part>& parts,
            Then then = Then::kNothing);

}  // namespace squall::fused
