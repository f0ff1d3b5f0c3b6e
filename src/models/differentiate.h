#pragma once

#include <ATen/ops/ones.h>

#include "kernels/tensors.h"
#include "models/decoders.h"

namespace squall {

inline Tensors as_leaves(const std::vector<RowView>& embeddings) {
  Tensors leaves;
  for (const RowView& rows : embeddings)
    leaves.push_back(as_tensor(rows.gather()).requires_grad_());
  return leaves;
}

inline Loss differentiate(const at::Tensor& sum, const HeadSpec& head, double divisor,
                          const Tensors& leaves) {
  const at::Tensor mean = sum.mul(divisor > 0 ? head.loss.weight / divisor : 0);
  run_backward({mean}, {at::ones({})});
  Loss loss{mean.item<double>()};
  for (const at::Tensor& leaf : leaves) loss.gradients.push_back(RowView::of(gradient_of(leaf)));
  return loss;
}

}  // namespace squall
