#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/random.h"
#include "models/parameters.h"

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

  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Schema& schema() const { return *schema_; }
  const ModelSpec& spec() const { return spec_; }
  const std::vector<ParameterSpec>& parameters() const { return parameters_; }

  /// One parameter's share of any of the buffers.
  std::span<float> slice(Buffer<float>& buffer, std::string_view name) const;

  /// A leaf over the parameter's values. Its gradient is added into `gradients`.
  at::Tensor tensor(std::string_view name);
  /// The same for one entry of its first dimension, at the cost of that entry alone.
  at::Tensor tensor(std::string_view name, int64_t index);

  /// The share of a buffer that belongs to trained parameters.
  std::span<float> trained(Buffer<float>& buffer) const {
    return std::span(buffer).first(trained_size_);
  }

  /// One step of Adam, after which the gradients are zero. Where a parameter is not trained, its
  /// "gradient" is the sum of the changes that the `ranks` want, and it moves by their mean.
  void update(double rate, double weight_decay, int ranks);

  Buffer<float> values, gradients, first, second;
  int64_t steps = 0;

 private:
  size_t index_of(std::string_view name) const;

  const Schema* schema_;
  ModelSpec spec_;
  std::vector<ParameterSpec> parameters_;
  std::vector<int64_t> offsets_ = {0};
  std::unordered_map<std::string_view, size_t> indices_;
  int64_t trained_size_ = 0;
};

}  // namespace squall
