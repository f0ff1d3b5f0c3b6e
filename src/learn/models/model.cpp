#include "learn/models/model.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include "base/parallel.h"
#include "engine/device/parameters.h"

namespace squall {

Model::Model(const Schema& schema, ModelSpec spec, Key key)
    : schema_(&schema), spec_(std::move(spec)), parameters_(parameter_specs(schema, spec_)) {
  constexpr int64_t kLineFloats = 16;
  for (const ParameterSpec& parameter : parameters_) {
    offsets_.push_back(offsets_.back() + divide_up(parameter.size(), kLineFloats) * kLineFloats);
    indices_.emplace(parameter.name, indices_.size());
    if (parameter.learning <= Learning::kTrained) ends_.trained = offsets_.back();
    if (parameter.learning <= Learning::kAveraged) ends_.averaged = offsets_.back();
    if (parameter.learning <= Learning::kTuned) ends_.tuned = offsets_.back();
  }
  values.assign(offsets_.back(), 0);
  for (const ParameterSpec& parameter : parameters_) {
    if (parameter.start.scale == 0) continue;
    const Key own = key.with(parameter.name);
    uint64_t draw = 0;
    for (float& value : slice(values, parameter.name)) {
      double unit = 1;
      if (parameter.start.kind == Start::Kind::kUniform) unit = 2 * own.uniform(draw++) - 1;
      if (parameter.start.kind == Start::Kind::kNormal) unit = own.normals(draw++)[0];
      value = static_cast<float>(parameter.start.scale * unit);
    }
  }
}

Model::~Model() = default;

void Model::move_to(const Device& device, bool own_kernels, Precision products) {
  use_reference_kernels();
  spec_.device_means = own_kernels;
  spec_.in_bfloat16 = products == Precision::kHalf;
  device_ = &device;
  on_device_ = std::make_unique<DeviceParameters>(
      device, DeviceParameters::HostBuffers{values, gradients}, ends_);
}

void Model::upload() {
  if (on_device_) on_device_->upload({values, gradients});
}

void Model::download() {
  if (on_device_) on_device_->download({values, gradients});
}

size_t Model::index_of(std::string_view name) const {
  ensure(indices_.contains(name), "the model has the parameter asked for");
  return indices_.at(name);
}

std::span<float> Model::slice(Buffer<float>& buffer, std::string_view name) const {
  const size_t index = index_of(name);
  return std::span(buffer).subspan(offsets_[index], parameters_[index].size());
}

at::Tensor Model::leaf(int64_t start, std::span<const int64_t> shape) {
  const at::IntArrayRef sizes(shape.data(), shape.size());
  if (on_device_) return on_device_->leaf(start, sizes);
  at::Tensor tensor = at::from_blob(values.data() + start, sizes);
  if (start >= std::ssize(gradients)) return tensor;
  tensor.requires_grad_();
  tensor.mutable_grad() = at::from_blob(gradients.data() + start, sizes);
  return tensor;
}

at::Tensor Model::tensor(std::string_view name) {
  const size_t index = index_of(name);
  return leaf(offsets_[index], parameters_[index].shape);
}

at::Tensor Model::tensor(std::string_view name, int64_t index) {
  const size_t place = index_of(name);
  const ParameterSpec& parameter = parameters_[place];
  return leaf(offsets_[place] + parameter.size() / parameter.shape[0] * index,
              std::span(parameter.shape).subspan(1));
}

void Model::clear_gradients(int64_t first, int64_t end) {
  if (on_device_) return void(on_device_->gradients().slice(0, first, end).zero_());
  std::fill(gradients.begin() + first, gradients.begin() + end, 0.0F);
}

void Model::sum_gradients(Group& group) {
  if (on_device_) return on_device_->sum_gradients(group, active_end());
  group.sum_in_place("gradients", std::span(gradients).first(active_end()));
}

double Model::regularise(const Regularisation& rule) {
  if (on_device_) return on_device_->regularise(rule, active_end());
  const std::span<float> active = std::span(gradients).first(active_end());
  return squall::regularise(rule, std::span(values).first(ends_.trained),
                            active.first(ends_.trained), active.subspan(ends_.averaged));
}

}  // namespace squall
