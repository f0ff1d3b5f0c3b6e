#include "models/model.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include "base/parallel.h"

#include "kernels/adam.h"

namespace squall {

Model::Model(const Schema& schema, ModelSpec spec, Key key)
    : schema_(&schema), spec_(std::move(spec)), parameters_(parameter_specs(schema, spec_)) {
  constexpr int64_t kLineFloats = 16;
  for (const ParameterSpec& parameter : parameters_) {
    offsets_.push_back(offsets_.back() + divide_up(parameter.size(), kLineFloats) * kLineFloats);
    indices_.emplace(parameter.name, indices_.size());
    if (parameter.is_trained) trained_size_ = offsets_.back();
  }
  for (Buffer<float>* buffer : {&values, &gradients, &first, &second}) {
    buffer->assign(offsets_.back(), 0);
  }
  for (const ParameterSpec& parameter : parameters_) {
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

size_t Model::index_of(std::string_view name) const {
  ensure(indices_.contains(name), "the model has the parameter asked for");
  return indices_.at(name);
}

std::span<float> Model::slice(Buffer<float>& buffer, std::string_view name) const {
  const size_t index = index_of(name);
  return std::span(buffer).subspan(offsets_[index], parameters_[index].size());
}

at::Tensor Model::tensor(std::string_view name) {
  const std::vector<int64_t>& shape = parameters_[index_of(name)].shape;
  at::Tensor leaf = at::from_blob(slice(values, name).data(), shape).requires_grad_();
  leaf.mutable_grad() = at::from_blob(slice(gradients, name).data(), shape);
  return leaf;
}

at::Tensor Model::tensor(std::string_view name, int64_t index) {
  const ParameterSpec& parameter = parameters_[index_of(name)];
  const at::IntArrayRef shape = at::IntArrayRef(parameter.shape).slice(1);
  const int64_t start = parameter.size() / parameter.shape[0] * index;
  at::Tensor leaf = at::from_blob(&slice(values, name)[start], shape).requires_grad_();
  leaf.mutable_grad() = at::from_blob(&slice(gradients, name)[start], shape);
  return leaf;
}

void Model::update(double rate, double weight_decay, int ranks) {
  adam_dense({values, first, second}, trained(gradients), ++steps, rate, weight_decay);
  for (size_t i = trained_size_; i < values.size(); ++i)
    values[i] += gradients[i] / static_cast<float>(ranks);
  std::ranges::fill(gradients, 0.0F);
}

}  // namespace squall
