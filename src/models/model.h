#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/random.h"
#include "models/spec.h"

namespace at {
class Tensor;
}

namespace squall {

/// The dense parameters, their gradients and Adam's state, each in one flat buffer. Every rank
/// holds the same copy.
class Model {
 public:
  /// Each parameter's initial values depend only on the key and its name.
  Model(const Schema& schema, ModelSpec spec, Key key);

  const Schema& schema() const { return *schema_; }
  const ModelSpec& spec() const { return spec_; }
  const std::vector<ParameterSpec>& parameters() const { return parameters_; }

  /// One parameter's share of any of the buffers.
  std::span<float> slice(Buffer<float>& buffer, std::string_view name) const;

  /// A leaf over the parameter's values. Its gradient is added into `gradients`.
  at::Tensor tensor(std::string_view name);

  /// One step of Adam, after which the gradients are zero.
  void update(double rate, double weight_decay);

  Buffer<float> values, gradients, first, second;
  int64_t steps = 0;

 private:
  size_t index_of(std::string_view name) const;

  const Schema* schema_;
  ModelSpec spec_;
  std::vector<ParameterSpec> parameters_;
  std::vector<int64_t> offsets_ = {0};
};

}  // namespace squall
