#include "engine/device/parameters.h"

#include <ATen/ops/empty.h>

#include "engine/device/ops.h"
#include "engine/device/transfer.h"

namespace squall {

DeviceParameters::DeviceParameters(const Device& device, int64_t size, int64_t trained_size)
    : device_(device),
      trained_size_(trained_size),
      all_(at::empty({4, size}, at::TensorOptions(torch_device(&device)).dtype(at::kFloat))) {}

void DeviceParameters::upload(const HostBuffers& from) const {
  for (int64_t i = 0; i < std::ssize(from); ++i) squall::upload(from[i], all_[i]);
}

void DeviceParameters::download(const HostBuffers& to) const {
  for (int64_t i = 0; i < std::ssize(to); ++i) squall::download(all_[i], to[i]);
}

at::Tensor DeviceParameters::leaf(int64_t start, at::IntArrayRef shape) const {
  // A share counts its own versions, or adding to a gradient would seem to change saved values.
  const auto share = [&](const at::Tensor& buffer) {
    return buffer.narrow(0, start, c10::multiply_integers(shape)).view(shape).variable_data();
  };
  at::Tensor leaf = share(values_).requires_grad_();
  leaf.mutable_grad() = share(gradients_);
  return leaf;
}

void DeviceParameters::sum_gradients(Group& group) const {
  if (gradients_.numel() == 0) return;
  if (device_.ring) {
    auto* values = gradients_.data_ptr<float>();
    group.sum_elsewhere("gradients", gradients_.numel(),
                        [&] { device_.ring->sum(values, gradients_.numel()); });
  } else if (group.size() > 1) {
    const Matrix sums = as_matrix(gradients_.unsqueeze(0));
    group.sum_in_place("gradients", sums.values());
    squall::upload(sums.values(), gradients_);
  }
}

double DeviceParameters::regularise(const Regularisation& rule) const {
  const at::Tensor values = values_.narrow(0, 0, trained_size_),
                   gradients = gradients_.narrow(0, 0, trained_size_);
  double penalty = 0;
  if (rule.alpha > 0) {
    penalty = rule.alpha * values.square().sum(at::kDouble).item<double>();
    gradients.add_(values, 2 * rule.alpha);
  }
  if (rule.max_norm) {
    const auto sum = gradients.to(at::kDouble).abs_().pow_(rule.power).sum().item<double>();
    gradients.mul_(rule.clipping_factor(sum));
  }
  return penalty;
}

void DeviceParameters::update(AdamStep step, double weight_decay, int ranks) const {
  device_ops::adam_dense({values_, all_[2], all_[3]}, gradients_.narrow(0, 0, trained_size_), step,
                         weight_decay);
  values_.slice(0, trained_size_).add_(gradients_.slice(0, trained_size_), 1.0 / ranks);
  gradients_.zero_();
}

}  // namespace squall
