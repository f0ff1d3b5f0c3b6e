#pragma once

#include "engine/device/transfer.h"
#include "learn/models/decoders.h"

namespace squall {

inline Tensors as_leaves(const Model& model, const std::vector<RowView>& embeddings) {
  Tensors leaves;
  for (const RowView& rows : embeddings)
    leaves.push_back(stage(torch_device(model.device()), rows).requires_grad_());
  return leaves;
}

/// Scales a summed loss by the decoder's weight over `divisor`, and backpropagates it. Returns the
/// scaled loss and the gradients of the `leaves`.
inline Loss differentiate(const at::Tensor& sum, const DecoderSpec& decoder, double divisor,
                          const Tensors& leaves) {
  const at::Tensor mean = sum.mul(divisor > 0 ? decoder.loss.weight / divisor : 0);
  run_backward({mean}, {mean.new_ones({})});
  Loss loss{mean.item<double>()};
  for (const at::Tensor& leaf : leaves)
    loss.gradients.push_back(RowView::of(as_matrix(gradient_of(leaf))));
  return loss;
}

}  // namespace squall
