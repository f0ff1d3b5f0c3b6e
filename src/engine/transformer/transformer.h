#pragma once

#include "config/device_choices.h"
#include "engine/transformer/piece.h"

namespace at {
class Tensor;
}

namespace squall {

/// A language model over weights that lie elsewhere, on the CPU or on a device.
struct Transformer {
  Architecture model;
  Readout readout;
  /// Gives a weight by Hugging Face's name for it. One that is trained has a gradient.
  std::function<at::Tensor(const std::string&)> weight;
  /// On the CPU: whether Squall's own kernels run, or else the reference.
  bool fused = true;
  /// Of a device's products.
  Precision precision = Precision::kFull;

  /// A vector for each text. As the work goes on, `advance` is told how many tokens are done.
  Matrix encode(const TokenLists& texts, const std::function<void(int64_t)>& advance = {}) const;

  /// The same in training. It keeps the states of as many texts as fit in `room_bytes`, which it
  /// lowers by as much. The backward pass encodes the others again, to the same effect.
  TextVectors encode_for_training(const TokenLists& texts, Key dropout, int64_t& room_bytes) const;

  /// Fails unless it gives nearly the vectors that `expected` has for `probe_texts`.
  void check_against(const Matrix& expected) const;
};

/// A few made-up texts, with which a device is compared with the CPU.
TokenLists probe_texts(const Architecture& model);

/// The most that the states of texts take at one time on the CPU, beside any that are kept.
int64_t working_bytes(const Architecture& model, Keeps keeps);

}  // namespace squall
