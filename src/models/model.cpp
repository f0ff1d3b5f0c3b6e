#include "models/model.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include "base/parallel.h"
#include "base/text.h"
#include "kernels/adam.h"

namespace squall {

Model::Model(const Schema& schema, ModelSpec spec, Key key)
    : schema_(&schema), spec_(std::move(spec)), parameters_(parameter_specs(schema, spec_)) {
  constexpr int64_t kLineFloats = 16;
  for (const ParameterSpec& parameter : parameters_) {
    offsets_.push_back(offsets_.back() + divide_up(parameter.size(), kLineFloats) * kLineFloats);
  }
  for (Buffer<float>* buffer : {&values, &gradients, &first, &second}) {
    buffer->assign(offsets_.back(), 0);
  }
  for (const ParameterSpec& parameter : parameters_) {
    const Key own = key.with(parameter.name);
    uint64_t draw = 0;
    for (float& value : slice(values, parameter.name)) {
      value = static_cast<float>(parameter.bound * (2 * own.uniform(draw++) - 1));
    }
  }
}

size_t Model::index_of(std::string_view name) const {
  const auto index = find_named(parameters_, name);
  ensure(index.has_value(), "the model has the parameter asked for");
  return index.value_or(0);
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

void Model::update(double rate, double weight_decay) {
  adam_dense({values, first, second}, gradients, ++steps, rate, weight_decay);
  std::ranges::fill(gradients, 0.0F);
}

}  // namespace squall
