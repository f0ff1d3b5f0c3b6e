#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/device/rows.h"
#include "learn/models/model.h"
#include "engine/sampling/sampler.h"

namespace squall {

/// By node type, a row for each of a sample's inputs. A type may lack either kind.
struct EncoderInputs {
  std::vector<Rows> features;
  /// Learnable rows; or, when starting past the first stage, the states from the stage before.
  std::vector<Rows> rows;
  /// In training, if the model `drops_inputs`.
  std::vector<Buffer<OriginalId>> originals;
  /// Feature reconstruction would be trivial with the last layer's self term.
  bool skip_last_self = false;
};

struct Encoding {
  /// By type, a row for each seed.
  std::vector<Matrix> embeddings;
  /// Takes the embeddings' gradients, adds to the model's, and returns the learnable rows'. Call it
  /// once, while the blocks are alive.
  std::function<std::vector<Rows>(const std::vector<RowView>&)> backward;
};

Encoding encode_for_training(Model& model, std::span<const Block> blocks, EncoderInputs inputs,
                             Key dropout);

/// Runs one stage for each block, starting with `first_stage`.
std::vector<Matrix> encode(Model& model, int first_stage, std::span<const Block> blocks,
                           EncoderInputs inputs);

}  // namespace squall
