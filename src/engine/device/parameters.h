#pragma once

#include <array>

#include "engine/device/device.h"
#include "engine/kernels/adam_step.h"
#include "engine/kernels/penalty.h"
#include "engine/kernels/tensors.h"

namespace squall {

/// A model's flat buffers on a device. `Model` says what each operation means.
class DeviceParameters {
 public:
  /// Values, gradients and Adam's two moments.
  using HostBuffers = std::array<std::span<float>, 4>;

  DeviceParameters(const Device& device, int64_t size, int64_t trained_size);

  void upload(const HostBuffers& from) const;
  void download(const HostBuffers& to) const;

  at::Tensor leaf(int64_t start, at::IntArrayRef shape) const;

  /// Collective.
  void sum_gradients(Group& group) const;
  double regularise(const Regularisation& rule) const;
  void update(AdamStep step, double weight_decay, int ranks) const;

 private:
  const Device& device_;
  int64_t trained_size_;
  at::Tensor all_, values_ = all_[0], gradients_ = all_[1];
};

}  // namespace squall
