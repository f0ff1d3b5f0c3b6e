#include "engine/device/parameters.h"

#include <ATen/ops/empty.h>

#include "engine/device/ops.h"
#include "engine/device/transfer.h"

namespace squall {

DeviceParameters::DeviceParameters(const Device& device, const HostBuffers& host,
                                   ParameterEnds ends)
    : device_(device), ends_(ends) {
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
  if (start >= gradients_.numel()) return share(values_);
  at::Tensor leaf = share(values_).requires_grad_();
  leaf.mutable_grad() = share(gradients_);
  return leaf;
}

void DeviceParameters::sum_gradients(Group& group, int64_t end) const {
  if (end == 0) return;
  const at::Tensor gradients = gradients_.slice(0, 0, end);
  if (device_.ring) {
    group.sum_elsewhere("gradients", end, [&] {
      device_.ring->sum(gradients.data_ptr<float>(), end);
      device_.ring->wait(*backend::mark(device_.facts.index));
    });
  } else if (group.size() > 1) {
    const Matrix sums = as_matrix(gradients.unsqueeze(0));
    group.sum_in_place("gradients", sums.values());
    squall::upload(sums.values(), gradients);
  }
}

double DeviceParameters::regularise(const Regularisation& rule, int64_t end) const {
  const at::Tensor values = values_.slice(0, 0, ends_.trained),
                   gradients = gradients_.slice(0, 0, ends_.trained);
  double penalty = 0;
  if (rule.alpha > 0) {
    penalty = rule.alpha * values.square().sum(at::kDouble).item<double>();
    gradients.add_(values, 2 * rule.alpha);
  }
  if (rule.max_norm) {
    Tensors all = {gradients};
    if (end > ends_.averaged) all.push_back(gradients_.slice(0, ends_.averaged, end));
    double sum = 0;
    for (const at::Tensor& some : all)
      sum += some.to(at::kDouble).abs_().pow_(rule.power).sum().item<double>();
    for (const at::Tensor& some : all) some.mul_(rule.clipping_factor(sum));
  }
  return penalty;
}

DeviceMoments::DeviceMoments(const DeviceParameters& parameters)
    : parameters_(parameters),
      moments_(at::empty({2, parameters.ends_.tuned}, parameters.values_.options())) {}

void DeviceMoments::upload(const HostBuffers& from) const {
  for (int64_t i = 0; i < std::ssize(from); ++i) squall::upload(from[i], moments_[i]);
}

void DeviceMoments::download(const HostBuffers& to) const {
  for (int64_t i = 0; i < std::ssize(to); ++i) squall::download(moments_[i], to[i]);
}

void DeviceMoments::update(int64_t first, int64_t end, AdamStep step, double weight_decay) const {
  const auto part = [&](const at::Tensor& all) { return all.slice(0, first, end); };
  device_ops::adam_dense({part(parameters_.values_), part(moments_[0]), part(moments_[1])},
                         part(parameters_.gradients_), step, weight_decay);
}

void DeviceMoments::finish_update(int64_t end, int ranks) const {
  const auto averaged = [ends = parameters_.ends_](const at::Tensor& all) {
    return all.slice(0, ends.trained, ends.averaged);
  };
  averaged(parameters_.values_).add_(averaged(parameters_.gradients_), 1.0 / ranks);
  parameters_.gradients_.slice(0, 0, end).zero_();
}

}  // namespace squall
