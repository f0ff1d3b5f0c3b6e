#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/device/rows.h"
#include "engine/sampling/sampler.h"
#include "learn/models/model.h"

namespace squall {

class Carry;

/// What the encoder reads. Each list is indexed by node type, and has a row for each of a sample's
/// inputs. A type may lack features, learnable rows or both.
struct EncoderInputs {
  std::vector<Rows> features;
  /// The learnable rows. When encoding starts past the first stage, these are the states that the
  /// previous stage gave instead.
  std::vector<Rows> rows;
  /// The vectors of texts and categories. The list is empty if no type has any.
  std::vector<Rows> encoded;
  bool encoded_want_gradients = false;
  /// The inputs' original ids, which key their dropout. They are needed only in training, and only
  /// if the model `drops_inputs`.
  std::vector<Buffer<OriginalId>> originals;
  /// Only for LightGCN: how many edges enter each input, with a column for each relation that
  /// enters its type, in their order.
  std::vector<RowView> degrees;
  /// Leaves out the last layer's self term, with which feature reconstruction would be trivial.
  bool skip_last_self = false;
};

/// By node type. `encoded` is empty unless those were wanted.
struct InputGradients {
  std::vector<Rows> rows, encoded;
};

struct Encoding {
  /// For each node type, a row for each seed.
  std::vector<Matrix> embeddings;
  /// Takes the gradients of the embeddings, adds to the gradients of the model's parameters, and
  /// returns the gradients of the inputs. Call it once, while the blocks are alive.
  std::function<InputGradients(const std::vector<RowView>&)> backward;
};

Encoding encode_for_training(Model& model, std::span<const Block> blocks, EncoderInputs inputs,
                             Key dropout);

/// Runs one stage for each block, starting with `first_stage`. With a `carry`, the one block is a
/// slice of one node's edges.
std::vector<Matrix> encode(Model& model, int first_stage, std::span<const Block> blocks,
                           EncoderInputs inputs, Carry* carry = nullptr);

}  // namespace squall
