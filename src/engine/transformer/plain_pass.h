#pragma once

#include "engine/transformer/piece.h"

namespace at {
class Tensor;
}

namespace squall {

/// Runs a language model in ATen, wherever its weights are. On the CPU this is the reference.
TextVectors run_plainly(const Piece& piece, const TransformerWeights<at::Tensor>& weights,
                        bool in_bfloat16, Keeps keeps);

}  // namespace squall
