// The messages of each kind of layer. Each gives, by node type, a row for each of the block's
// destinations, before any norm or activation. docs/models.md has the formulas.
#pragma once

#include "engine/kernels/mean_project.h"
#include "engine/sampling/sampler.h"
#include "learn/models/pass.h"
#include "learn/models/state.h"

namespace squall {

struct LayerInput {
  const Block& block;
  const States& states;
  /// For each relation, the states of its edges. The tensor is undefined if they have no features.
  Tensors edges;
  int64_t out_size;
  bool self_loop;
  /// Asks the kernel to apply the ReLU itself. It is set only for the fused RGCN and GraphSAGE
  /// without edge features.
  Finish finish = Finish::kNothing;

  int64_t dest_count(int type) const { return block.selves[type].size(); }
  at::Tensor dest_states(int type) const { return states[type].first(dest_count(type)); }
  at::Tensor dests_times(int type, const at::Tensor& weight, const at::Tensor& bias = {}) const {
    return states[type].times(dest_count(type), weight, bias);
  }
  std::vector<int64_t> dest_counts() const {
    std::vector<int64_t> counts;
    for (const Segments& self : block.selves) counts.push_back(self.size());
    return counts;
  }
};

Tensors construction_layer(const Pass& pass, const LayerInput& input);
Tensors rgcn_layer(const Pass& pass, const LayerInput& input);
Tensors sage_layer(const Pass& pass, const LayerInput& input);
Tensors rgat_layer(const Pass& pass, const LayerInput& input);
Tensors gat_layer(const Pass& pass, const LayerInput& input);
Tensors hgt_layer(const Pass& pass, const LayerInput& input);

}  // namespace squall
