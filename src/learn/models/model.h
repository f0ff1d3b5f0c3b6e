#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/random.h"
#include "engine/device/device.h"
#include "engine/device/parameter_ends.h"
#include "engine/kernels/penalty.h"
#include "learn/models/parameters.h"

namespace at {
class Tensor;
}

namespace squall {

class DeviceParameters;

/// The dense parameters in one flat buffer and, in training, their gradients in another. Every rank
/// holds the same copy. Once the model has moved to a device, the buffers here are only those of
/// the last `download`.
class Model {
 public:
  /// Each parameter's initial values depend only on the key and its name.
  Model(const Schema& schema, ModelSpec spec, Key key);

  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  /// Makes room for gradients. Training calls this before the model moves to a device.
  void keep_gradients() { gradients.assign(ends_.tuned, 0); }

  /// Whether the language models have gradients in the coming steps. Without, those stay zero and
  /// cost no time.
  void set_tuning(bool is_tuning) { is_tuning_ = is_tuning; }
  const ParameterEnds& ends() const { return ends_; }
  /// Where the gradients that are in use end.
  int64_t active_end() const { return is_tuning_ ? ends_.tuned : ends_.averaged; }

  void use_reference_kernels() { spec_.fused = false; }
  /// Without `own_kernels`, the device too runs the reference ones.
  void move_to(const Device& device, bool own_kernels, Precision products);
  /// Null on the CPU, where the next two do nothing.
  const Device* device() const { return device_; }
  void upload();
  void download();
  const DeviceParameters* on_device() const { return on_device_.get(); }

  const Schema& schema() const { return *schema_; }
  const ModelSpec& spec() const { return spec_; }
  const std::vector<ParameterSpec>& parameters() const { return parameters_; }

  /// One parameter's share of any of the buffers.
  std::span<float> slice(Buffer<float>& buffer, std::string_view name) const;

  /// Where a parameter starts in any of the buffers.
  int64_t offset_of(std::string_view name) const { return offsets_[index_of(name)]; }
  const ParameterSpec& parameter(std::string_view name) const {
    return parameters_[index_of(name)];
  }

  /// A leaf over the parameter's values. Any gradient is added into `gradients`.
  at::Tensor tensor(std::string_view name);
  /// The same for one entry of its first dimension, at the cost of that entry alone.
  at::Tensor tensor(std::string_view name, int64_t index);

  /// Sets the gradients [first, end) to zero.
  void clear_gradients(int64_t first, int64_t end);

  /// Collective.
  void sum_gradients(Group& group);
  /// Adds the penalty's gradient to the trained parameters', then clips those with the tuned ones.
  /// Returns the penalty.
  double regularise(const Regularisation& rule);

  Buffer<float> values, gradients;

 private:
  size_t index_of(std::string_view name) const;
  at::Tensor leaf(int64_t start, std::span<const int64_t> shape);

  const Schema* schema_;
  ModelSpec spec_;
  std::vector<ParameterSpec> parameters_;
  std::vector<int64_t> offsets_ = {0};
  std::unordered_map<std::string_view, size_t> indices_;
  ParameterEnds ends_;
  bool is_tuning_ = false;
  const Device* device_ = nullptr;
  std::unique_ptr<DeviceParameters> on_device_;
};

}  // namespace squall
