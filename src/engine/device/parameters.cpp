#include "engine/device/parameters.h"

#include <ATen/ops/empty.h>

#include "engine/device/ops.h"
#include "engine/device/transfer.h"

namespace squall {

DeviceParameters::DeviceParameters(const Device& device, const HostBuffers& host,
                                   int64_t trained_size)
    : device_(device), trained_size_(trained_size) {
  const auto options = at::TensorOptions(torch_device(&device)).dtype(at::kFloat);
  values_ = at::empty({std::ssize(host[0])}, options);
  gradients_ = at::empty({std::ssize(host[1])}, options);
  upload(host);
}

void DeviceParameters::upload(const HostBuffers& from) const {
  squall::upload(from[0], values_);
  if (gradients_.numel() > 0) squall::upload(from[1], gradients_);
}

void DeviceParameters::download(const HostBuffers& to) const {
  squall::download(values_, to[0]);
  if (gradients_.numel() > 0) squall::download(gradients_, to[1]);
}

at::Tensor DeviceParameters::leaf(int64_t start, at::IntArrayRef shape) const {
  // A share counts its own versions, or adding to a gradient would seem to change saved values.
  const auto share = [&](const at::Tensor& buffer) {
    return buffer.narrow(0, start, c10::multiply_integers(shape)).view(shape).variable_data();
  };
  if (gradients_.numel() == 0) return share(values_);
  at::Tensor leaf = share(values_).requires_grad_();
  leaf.mutable_grad() = share(gradients_);
  return leaf;
}

void DeviceParameters::sum_gradients(Group& group) const {
  if (gradients_.numel() == 0) return;
  if (device_.ring) {
    auto* values = gradients_.data_ptr<float>();
    group.sum_elsewhere("gradients", gradients_.numel(), [&] {
      device_.ring->sum(values, gradients_.numel());
      device_.ring->wait(*backend::mark(device_.facts.index));
    });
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

DeviceMoments::DeviceMoments(const DeviceParameters& parameters)
    : parameters_(parameters),
      moments_(at::empty({2, parameters.values_.numel()}, parameters.values_.options())) {}

void DeviceMoments::upload(const HostBuffers& from) const {
  for (int64_t i = 0; i < std::ssize(from); ++i) squall::upload(from[i], moments_[i]);
}

void DeviceMoments::download(const HostBuffers& to) const {
  for (int64_t i = 0; i < std::ssize(to); ++i) squall::download(moments_[i], to[i]);
}

void DeviceMoments::update(AdamStep step, double weight_decay, int ranks) const {
  const at::Tensor &values = parameters_.values_, &gradients = parameters_.gradients_;
  const int64_t trained = parameters_.trained_size_;
  device_ops::adam_dense({values, moments_[0], moments_[1]}, gradients.narrow(0, 0, trained), step,
                         weight_decay);
  values.slice(0, trained).add_(gradients.slice(0, trained), 1.0 / ranks);
  gradients.zero_();
}

}  // namespace squall
