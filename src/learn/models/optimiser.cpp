#include "learn/models/optimiser.h"

#include "engine/device/parameters.h"
#include "engine/kernels/adam.h"

namespace squall {

DenseOptimiser::DenseOptimiser(Model& model) : model_(model) {
  model.keep_gradients();
  first.assign(model.values.size(), 0);
  second.assign(model.values.size(), 0);
}

DenseOptimiser::~DenseOptimiser() = default;

void DenseOptimiser::follow_model() {
  if (model_.on_device() == nullptr) return;
  on_device_ = std::make_unique<DeviceMoments>(*model_.on_device());
  on_device_->upload({first, second});
}

void DenseOptimiser::download() {
  if (on_device_) on_device_->download({first, second});
}

void DenseOptimiser::update(double rate, double weight_decay, int ranks) {
  if (on_device_) return on_device_->update(adam_step(++steps, rate), weight_decay, ranks);
  Buffer<float>&values = model_.values, &gradients = model_.gradients;
  const std::span<float> trained = model_.trained(gradients);
  adam_dense({values, first, second}, trained, ++steps, rate, weight_decay);
  for (size_t i = trained.size(); i < values.size(); ++i)
    values[i] += gradients[i] / static_cast<float>(ranks);
  std::ranges::fill(gradients, 0.0F);
}

}  // namespace squall
