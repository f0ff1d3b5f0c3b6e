#include "learn/models/optimiser.h"

#include "engine/device/parameters.h"
#include "engine/kernels/adam.h"

namespace squall {

DenseOptimiser::DenseOptimiser(Model& model) : model_(model) {
  model.keep_gradients();
  first.assign(model.gradients.size(), 0);
  second.assign(model.gradients.size(), 0);
  rests.resize(model.parameters().size());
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

void DenseOptimiser::update(std::span<const Stretch> stretches, double weight_decay, int ranks) {
  ++steps;
  std::map<size_t, bool> have_moved;
  for (const auto& [start, end, rate, parameter] : stretches) {
    if (parameter) have_moved[*parameter] |= rate > 0;
    if (rate == 0) continue;
    const int64_t step = steps - (parameter ? rests[*parameter] : 0);
    const auto part = [&](Buffer<float>& all) {
      return std::span(all).subspan(start, end - start);
    };
    on_device_ ? on_device_->update(start, end, adam_step(step, rate), weight_decay)
               : adam_dense({part(model_.values), part(first), part(second)},
                            part(model_.gradients), step, rate, weight_decay);
  }
  for (const auto [parameter, has_moved] : have_moved) rests[parameter] += int{!has_moved};
  if (on_device_) return on_device_->finish_update(model_.active_end(), ranks);
  for (int64_t i = model_.ends().trained; i < model_.ends().averaged; ++i)
    model_.values[i] += model_.gradients[i] / static_cast<float>(ranks);
  model_.clear_gradients(0, model_.active_end());
}

}  // namespace squall
