#pragma once

#include "engine/kernels/fused_layer.h"
#include "learn/models/spec.h"

namespace squall {

/// Stored rows, times a `projection` if there is one.
struct Factor {
  Table table;
  at::Tensor projection;

  /// What to multiply the stored rows by, for their states times `weight`.
  at::Tensor fold(const at::Tensor& weight) const {
    return projection.defined() ? projection.mm(weight) : weight;
  }
};

/// The states of one type's nodes: a sum of factors, a tensor, or both. Each is made when asked
/// for.
class State {
 public:
  State() = default;
  State(std::vector<Factor> factors, Products products)
      : factors_(std::move(factors)), products_(products) {}
  State(at::Tensor values, Products products) : values_(std::move(values)), products_(products) {}

  const std::vector<Factor>& factors() const;
  const at::Tensor& values() const;
  /// The first `count` rows, without making the others.
  at::Tensor first(int64_t count) const;
  /// The same times `weight`, and plus `bias` if that is defined, without making even those.
  at::Tensor times(int64_t count, const at::Tensor& weight, const at::Tensor& bias = {}) const;

 private:
  bool is_projected() const;
  at::Tensor multiply(const at::Tensor& rows, const at::Tensor& weight) const;

  mutable std::vector<Factor> factors_;
  mutable at::Tensor values_;
  Products products_ = Products::kFloat32;
};

/// By node type.
using States = std::vector<State>;

}  // namespace squall
