// The messages of each kind of layer. Each gives, by node type, a row for each of the block's
// destinations, before any norm or activation. docs/models.md has the formulas.
#pragma once

#include "engine/kernels/mean_project.h"
#include "engine/sampling/sampler.h"
#include "learn/models/pass.h"
#include "learn/models/state.h"

namespace squall {

/// A row's columns are divided evenly among the heads of attention.
inline at::Tensor by_head(const at::Tensor& rows, int64_t heads) {
  return rows.unflatten(1, {heads, rows.size(1) / heads});
}

/// For each row and head, the dot product with a vector of shape [1, heads, depth].
inline at::Tensor head_dots(const at::Tensor& rows, const at::Tensor& vector) {
  return by_head(rows, vector.size(1)).mul(vector).sum(2);
}

/// Multiplies each head of each row by that head's matrix.
inline at::Tensor head_products(const at::Tensor& rows, const at::Tensor& matrices) {
  return by_head(rows, matrices.size(0)).transpose(0, 1).bmm(matrices).transpose(0, 1).flatten(1);
}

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

/// All of LightGCN, a layer for each block from `stage` on. `degrees` are as in `EncoderInputs`.
Tensors light_layers(const Pass& pass, int stage, std::span<const Block> blocks,
                     const States& inputs, std::span<const RowView> degrees);

}  // namespace squall
