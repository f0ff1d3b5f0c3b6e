#include "kernels/tensors.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/function.h>

#include <algorithm>

namespace squall {
namespace {

class BackwardNode : public torch::autograd::Node {
 public:
  explicit BackwardNode(Backward backward) : backward_(std::move(backward)) {}
  void release_variables() override { backward_ = nullptr; }

 private:
  Tensors apply(Tensors&& gradients) override {
    const auto is_defined = [](const at::Tensor& gradient) { return gradient.defined(); };
    return std::ranges::any_of(gradients, is_defined) ? backward_(gradients)
                                                      : Tensors(num_outputs());
  }
  Backward backward_;
};

}  // namespace

at::Tensor as_tensor(const Matrix& matrix) {
  if (matrix.values().empty()) return at::empty({matrix.rows, matrix.width});
  return at::from_blob(
      matrix.data, {matrix.rows, matrix.width}, [owner = matrix.owner](void* /*data*/) {},
      at::kFloat);
}

Matrix as_matrix(const at::Tensor& tensor) {
  auto owner = std::make_shared<at::Tensor>(tensor.detach().contiguous());
  return {owner->data_ptr<float>(), tensor.size(0), tensor.size(1), std::move(owner)};
}

at::Tensor index_tensor(std::span<const LocalId> ids) {
  at::Tensor tensor = at::empty({std::ssize(ids)}, at::kLong);
  std::ranges::copy(ids, tensor.data_ptr<int64_t>());
  return tensor;
}

at::Tensor gradient_handle(int64_t rows, int64_t width) {
  return at::zeros({1, 1}).expand({rows, width}).detach().requires_grad_();
}

at::Tensor gather_rows(const RowView& rows, const at::Tensor& handle) {
  at::Tensor values = as_tensor(rows.gather());
  record_backward({handle}, {values}, [](const Tensors& gradients) { return gradients; });
  return values;
}

Matrix gradient_of(const at::Tensor& leaf) {
  return as_matrix(leaf.grad().defined() ? leaf.grad() : at::zeros(leaf.sizes()));
}

bool wants_gradient(const at::Tensor& tensor) {
  return at::GradMode::is_enabled() && tensor.defined() && tensor.requires_grad();
}

void record_backward(const Tensors& inputs, const Tensors& outputs, Backward backward) {
  if (std::ranges::none_of(inputs, wants_gradient)) return;
  const auto node = std::make_shared<BackwardNode>(std::move(backward));
  node->set_next_edges(torch::autograd::collect_next_edges(inputs));
  for (at::Tensor output : outputs) torch::autograd::create_gradient_edge(output, node);
}

void run_backward(const Tensors& outputs, const Tensors& gradients) {
  Tensors roots, root_gradients;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].requires_grad() || outputs[i].numel() == 0) continue;
    roots.push_back(outputs[i]);
    root_gradients.push_back(gradients[i]);
  }
  if (!roots.empty()) torch::autograd::backward(roots, root_gradients);
}

}  // namespace squall
