#include "models/decoders.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/zeros.h>

#include "kernels/pair_dots.h"
#include "kernels/reference.h"

namespace squall {
namespace {

Tensors as_leaves(const std::vector<RowView>& embeddings) {
  Tensors leaves;
  for (const RowView& rows : embeddings)
    leaves.push_back(as_tensor(rows.gather()).requires_grad_());
  return leaves;
}

Loss differentiate(const at::Tensor& sum, int64_t terms, const Tensors& leaves) {
  const at::Tensor mean = sum.div(std::max<int64_t>(terms, 1));
  run_backward({mean}, {at::ones({})});
  Loss loss{mean.item<double>()};
  for (const at::Tensor& leaf : leaves) loss.gradients.push_back(gradient_of(leaf));
  return loss;
}

at::Tensor class_logits(Model& model, const at::Tensor& embeddings) {
  const at::Tensor logits = embeddings.mm(model.tensor(kClassifierWeight));
  return model.spec().decoder_bias ? logits.add(model.tensor(kClassifierBias)) : logits;
}

/// Both decoders are symmetric, so it does not matter which end is the anchor.
at::Tensor score(Model& model, const Tensors& embeddings, const Links& links) {
  at::Tensor anchors = embeddings[links.anchor_type].index_select(0, index_tensor(links.anchors));
  if (model.spec().decoder == Decoder::kDistMult) {
    anchors = anchors.mul(model.tensor(kRelationRows).select(0, links.relation));
  }
  const auto dots = model.spec().fused ? pair_dots : reference::pair_dots;
  return dots(anchors, embeddings[links.candidate_type], links.candidates, links.width);
}

}  // namespace

Loss class_loss(Model& model, const std::vector<RowView>& embeddings, int type,
                std::span<const LocalId> labels, int64_t count) {
  const Tensors leaves = as_leaves(embeddings);
  const at::Tensor logs = class_logits(model, leaves[type]).log_softmax(1);
  return differentiate(logs.gather(1, index_tensor(labels).unsqueeze(1)).sum().neg(), count,
                       leaves);
}

Matrix class_probabilities(Model& model, const RowView& embeddings) {
  const at::NoGradGuard no_gradients;
  return as_matrix(class_logits(model, as_tensor(embeddings.gather())).softmax(1));
}

int64_t likeliest_class(const Matrix& probabilities, int64_t row) {
  const float* first = probabilities.row(row);
  return std::max_element(first, first + probabilities.width) - first;
}

Loss link_loss(Model& model, const std::vector<RowView>& embeddings, std::span<const Links> links,
               int64_t count) {
  const Tensors leaves = as_leaves(embeddings);
  at::Tensor sum = at::zeros({});
  for (const Links& some : links) {
    const at::Tensor signs = at::ones({some.width});
    signs.select(0, 0).fill_(-1);
    sum = sum.add(at::softplus(score(model, leaves, some).mul(signs)).sum());
  }
  return differentiate(sum, links.empty() ? 0 : count * links.front().width, leaves);
}

std::vector<Matrix> link_scores(Model& model, const std::vector<RowView>& embeddings,
                                std::span<const Links> links) {
  const at::NoGradGuard no_gradients;
  const Tensors leaves = as_leaves(embeddings);
  std::vector<Matrix> scores;
  for (const Links& some : links) scores.push_back(as_matrix(score(model, leaves, some)));
  return scores;
}

}  // namespace squall
