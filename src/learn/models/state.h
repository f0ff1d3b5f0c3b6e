// Node states that are computed only when they are needed. An input state is a sum of stored rows
// times projections. Since that is linear, a layer can fold the projections into its own weights
// and read the stored rows directly, without the states ever being made.
#pragma once

#include "engine/kernels/fused_layer.h"
#include "learn/models/spec.h"

namespace squall {

/// One summand of a state: stored rows, times `projection` if that is defined.
struct Factor {
  Table table;
  at::Tensor projection;

  /// Returns the matrix that takes the stored rows straight to their states times `weight`.
  at::Tensor fold(const at::Tensor& weight) const {
    return projection.defined() ? projection.mm(weight) : weight;
  }
};

/// The states of one type's nodes, held as a sum of factors, as a tensor, or as both. Either form
/// is made from the other when it is first asked for.
class State {
 public:
  State() = default;
  State(std::vector<Factor> factors, Products products)
      : factors_(std::move(factors)), products_(products) {}
  State(at::Tensor values, Products products) : values_(std::move(values)), products_(products) {}

  const std::vector<Factor>& factors() const;
  const at::Tensor& values() const;
  /// Returns the states of the first `count` nodes. The fused kernels do not compute the others.
  at::Tensor first(int64_t count) const;
  /// Returns the states of the first `count` nodes times `weight`, plus `bias` if that is defined.
  /// The fused kernels do this without computing the states themselves.
  at::Tensor times(int64_t count, const at::Tensor& weight, const at::Tensor& bias = {}) const;

 private:
  bool is_projected() const;
  at::Tensor multiply(const at::Tensor& rows, const at::Tensor& weight) const;

  mutable std::vector<Factor> factors_;
  mutable at::Tensor values_;
  Products products_ = Products::kFloat32;
};

/// The states of all nodes, indexed by node type.
using States = std::vector<State>;

}  // namespace squall
