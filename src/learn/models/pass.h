#pragma once

#include <optional>

#include "engine/device/transfer.h"
#include "engine/kernels/segment_ops.h"
#include "learn/models/model.h"
#include "learn/models/state.h"

namespace squall {

/// The original ids of some rows' nodes or edges, which decide their dropout.
using RowIds = std::span<const OriginalId>;

/// One forward pass, within one scope of the parameters' names.
struct Pass {
  Model& model;
  /// Set in training only.
  std::optional<Key> key;
  std::string scope;

  Pass in(const std::string& name) const { return {model, key, scope + name}; }
  /// The same, with other dropout.
  Pass with(auto part) const { return {model, key ? std::optional(key->with(part)) : key, scope}; }

  const ModelSpec& spec() const { return model.spec(); }
  const SegmentOps& ops() const {
    return spec().fused ? fused_segment_ops() : reference_segment_ops();
  }
  at::Tensor operator[](const std::string& name) const { return model.tensor(scope + name); }

  /// Times `name/weight`; then plus `name/bias`.
  at::Tensor linear(const std::string& name, const at::Tensor& x) const;
  at::Tensor affine(const std::string& name, const at::Tensor& x) const;
  at::Tensor relu(const at::Tensor& x) const;
  State state(at::Tensor values) const { return {std::move(values), spec().products()}; }

  c10::Device device() const { return torch_device(model.device()); }
  at::Tensor zeros(at::IntArrayRef shape) const;
  /// On the device.
  at::Tensor constant(const Matrix& matrix) const { return send_to(device(), as_tensor(matrix)); }

  at::Tensor drop(const at::Tensor& x, RowIds ids) const;
  at::Tensor norm(const std::string& name, Norm kind, const at::Tensor& x) const;

  /// Rounds of a matrix and a ReLU. If there are any, dropout follows where there are `ids`.
  at::Tensor ffn(int64_t layers, at::Tensor x, std::optional<RowIds> ids) const;
};

}  // namespace squall
