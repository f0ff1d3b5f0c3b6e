// The messages of each kind of layer. Each gives, by node type, a row for each of the block's
// destinations, before any norm or activation. docs/models.md has the formulas.
#pragma once

#include "models/pass.h"
#include "sampling/sampler.h"

namespace squall {

/// Stored rows, times a `projection` if there is one.
struct Factor {
  std::shared_ptr<const RowView> rows;
  /// Receives the rows' gradient; undefined for fixed rows. Its values are not read.
  at::Tensor handle;
  at::Tensor projection;
};

/// The states of one type's nodes: a sum of factors, a tensor, or both. Each is made when asked
/// for.
class State {
 public:
  State() = default;
  explicit State(std::vector<Factor> factors) : factors_(std::move(factors)) {}
  explicit State(at::Tensor values) : values_(std::move(values)) {}

  const std::vector<Factor>& factors() const;
  const at::Tensor& values() const;

 private:
  mutable std::vector<Factor> factors_;
  mutable at::Tensor values_;
};

/// By node type.
using States = std::vector<State>;

struct LayerInput {
  const Block& block;
  const States& states;
  /// By relation: the edges' states, where they have features.
  Tensors edges;
  int64_t out_size;
  bool self_loop;

  int64_t dest_count(int type) const { return block.selves[type].size(); }
  at::Tensor dest_states(int type) const {
    return states[type].values().narrow(0, 0, dest_count(type));
  }
};

Tensors construction_layer(const Pass& pass, const LayerInput& input);
Tensors rgcn_layer(const Pass& pass, const LayerInput& input);
Tensors sage_layer(const Pass& pass, const LayerInput& input);
Tensors rgat_layer(const Pass& pass, const LayerInput& input);
Tensors gat_layer(const Pass& pass, const LayerInput& input);
Tensors hgt_layer(const Pass& pass, const LayerInput& input);

}  // namespace squall
