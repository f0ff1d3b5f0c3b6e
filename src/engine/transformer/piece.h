// What the two implementations of a language model share: the texts that they take at once, and the
// rules for positions and dropout.
#pragma once

#include <functional>
#include <optional>

#include "base/random.h"
#include "engine/kernels/rows.h"
#include "engine/transformer/token_lists.h"
#include "text/pretrained/architecture.h"

namespace squall {

struct Piece {
  Architecture model;
  Readout readout;
  TokenLists texts;
  /// It is set only in training.
  std::optional<Key> dropout;

  /// For each token, its row in the table of positions.
  Buffer<int32_t> positions() const;

  /// For each token, the number that decides its dropout. It does not depend on the other texts.
  Buffer<OriginalId> token_ids() const;

  /// The key for one place in the model. It is unset if nothing is dropped there.
  enum class Site : uint8_t { kEmbeddings, kAttention, kAfterAttention, kAfterFeedForward };
  std::optional<Key> key_at(Site site, int64_t layer) const;
};

/// The number that decides the dropout of one token's attention in one head.
inline OriginalId head_id(OriginalId token, int64_t head) {
  return static_cast<OriginalId>(mix(value(token) + mix(head + 1)));
}

/// MPNet's row of biases for a token that attends to another, this far after it. Near tokens have a
/// row each, and far ones share.
int64_t distance_bucket(int64_t distance);

/// A vector for each text.
struct TextVectors {
  Matrix vectors;
  /// Takes the vectors' gradients, and adds to those of the weights. Call it at most once.
  std::function<void(const RowView&)> backward;
};

/// Whether a pass keeps what its `backward` needs.
enum class Keeps : bool { kNothing, kStates };

}  // namespace squall
