#include "engine/kernels/tensors.h"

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

/// Newer releases of libtorch count a node's references inside the node.
template <typename Node>
auto make_node(Backward backward) {
  if constexpr (std::is_base_of_v<c10::intrusive_ptr_target, Node>) {
    return c10::make_intrusive<Node>(std::move(backward));
  } else {
    return std::make_shared<Node>(std::move(backward));
  }
}

template <typename T>
at::Tensor copy_as(c10::Device device, const auto& values) {
  constexpr at::ScalarType kType = c10::CppTypeToScalarType<T>::value;
  const at::Tensor tensor = device.is_cpu() ? at::empty({std::ssize(values)}, kType)
                                            : pinned_tensor({std::ssize(values)}, kType);
  std::ranges::copy(values, tensor.data_ptr<T>());
  return send_to(device, tensor);
}

}  // namespace

at::Tensor as_tensor(const Matrix& matrix) {
  if (matrix.values().empty()) return at::empty({matrix.rows, matrix.width});
  return at::from_blob(
      matrix.data, {matrix.rows, matrix.width}, [owner = matrix.owner](void* /*data*/) {},
      at::kFloat);
}

Matrix as_matrix(const at::Tensor& tensor) {
  auto owner = std::make_shared<at::Tensor>(
      tensor.is_cpu() ? tensor.detach().contiguous()
                      : pinned_tensor(tensor.sizes(), at::kFloat).copy_(tensor.detach()));
  return {owner->data_ptr<float>(), tensor.size(0), tensor.size(1), std::move(owner)};
}

at::Tensor pinned_tensor(at::IntArrayRef shape, at::ScalarType type) {
  const bool is_empty = std::ranges::count(shape, 0) > 0;
  return at::empty(shape, at::TensorOptions(type).pinned_memory(!is_empty));
}

at::Tensor send_to(c10::Device device, const at::Tensor& tensor) {
  if (device.is_cpu()) return tensor;
  const at::Tensor pinned = tensor.numel() == 0 || tensor.is_pinned()
                                ? tensor
                                : pinned_tensor(tensor.sizes(), tensor.scalar_type()).copy_(tensor);
  return pinned.to(device, tensor.scalar_type(), /*non_blocking=*/true);
}

template <typename T>
at::Tensor send_to(c10::Device device, std::span<const T> values) {
  return copy_as<T>(device, values);
}

template at::Tensor send_to(c10::Device, std::span<const float>);
template at::Tensor send_to(c10::Device, std::span<const int32_t>);
template at::Tensor send_to(c10::Device, std::span<const int64_t>);

at::Tensor index_tensor(std::span<const LocalId> ids, c10::Device device) {
  return copy_as<int64_t>(device, ids);
}

at::Tensor gradient_handle(int64_t rows, int64_t width) {
  return at::zeros({1, 1}).expand({rows, width}).detach().requires_grad_();
}

at::Tensor gather_rows(const RowView& rows, const at::Tensor& handle) {
  at::Tensor values = as_tensor(rows.gather());
  record_backward({handle}, {values}, [](const Tensors& gradients) { return gradients; });
  return values;
}

at::Tensor gradient_of(const at::Tensor& leaf) {
  return leaf.grad().defined() ? leaf.grad() : at::zeros(leaf.sizes(), leaf.options());
}

bool wants_gradient(const at::Tensor& tensor) {
  return at::GradMode::is_enabled() && tensor.defined() && tensor.requires_grad();
}

void record_backward(const Tensors& inputs, const Tensors& outputs, Backward backward) {
  if (std::ranges::none_of(inputs, wants_gradient)) return;
  const auto node = make_node<BackwardNode>(std::move(backward));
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
