#pragma once

#include <array>

#include "engine/device/device.h"
#include "engine/device/parameter_ends.h"
#include "engine/kernels/adam_step.h"
#include "engine/kernels/penalty.h"
#include "engine/kernels/tensors.h"

namespace squall {

/// A model's flat buffers on a device. `Model` says what each operation means.
class DeviceParameters {
 public:
  /// The values, and the gradients, which are empty if the model is not being trained.
  using HostBuffers = std::array<std::span<float>, 2>;

  DeviceParameters(const Device& device, const HostBuffers& host, ParameterEnds ends);

  void upload(const HostBuffers& from) const;
  void download(const HostBuffers& to) const;

  const at::Tensor& values() const { return values_; }
  const at::Tensor& gradients() const { return gradients_; }
  int64_t trained_size() const { return ends_.trained; }

  at::Tensor leaf(int64_t start, at::IntArrayRef shape) const;

  /// Collective.
  void sum_gradients(Group& group, int64_t end) const;
  double regularise(const Regularisation& rule, int64_t end) const;

 private:
  friend class DeviceMoments;

  const Device& device_;
  ParameterEnds ends_;
  at::Tensor values_, gradients_;
};

/// Adam's two moments for those parameters. `DenseOptimiser` says what each operation means.
class DeviceMoments {
 public:
  using HostBuffers = std::array<std::span<float>, 2>;

  explicit DeviceMoments(const DeviceParameters& parameters);

  void upload(const HostBuffers& from) const;
  void download(const HostBuffers& to) const;

  void update(int64_t first, int64_t end, AdamStep step, double weight_decay) const;
  void finish_update(int64_t end, int ranks) const;

  /// The first moments, and then the second.
  const at::Tensor& both() const { return moments_; }

 private:
  const DeviceParameters& parameters_;
  at::Tensor moments_;
};

}  // namespace squall
