#pragma once

#include "engine/transformer/linear.h"
#include "engine/transformer/piece.h"

namespace squall {

/// Runs a language model with the CPU's own kernels. A text's vector does not depend on the other
/// texts or on the number of threads, in any bit.
TextVectors run_packed(Piece piece, TransformerWeights<WeightView> weights, Keeps keeps);

}  // namespace squall
