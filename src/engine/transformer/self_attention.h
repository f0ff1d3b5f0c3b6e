#pragma once

#include "engine/transformer/linear.h"
#include "engine/transformer/piece.h"

namespace squall {

/// One layer's attention, within each text of a piece.
struct SelfAttention {
  struct Rows {
    /// `queries` has a row for each token or, if `only_first`, for each text.
    Matrix queries, keys, values;
  };

  const Piece& piece;
  int64_t layer;
  bool only_first;
  /// Of all the piece's tokens.
  std::span<const OriginalId> token_ids;
  /// MPNet's biases, if it is that.
  WeightView distances;

  /// Gives a row for each query.
  Matrix forward(const Rows& inputs) const;

  /// Takes the gradient of that result, and gives those of the inputs.
  Rows backward(const Rows& inputs, const Matrix& gradient) const;
};

}  // namespace squall
