// LightGCN (He et al., 2020) has no weights. With A the adjacency, scaled on both sides by the root
// of the degrees D, its embeddings are (e + Ae + ... + A^L e) / (L + 1) for the learnable rows e.
//
// In terms of y = e / sqrt(D), a layer is only a mean: the state starts as y, and each layer makes
// it y plus the mean of the neighbours' states. The last state, times sqrt(D) / (L + 1), is the
// embedding. So a node needs no degree but its own, and a sample of its neighbours gives an
// unbiased estimate. Each relation counts by its share of the node's edges.
#include <ATen/ops/cat.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "learn/models/layers.h"

namespace squall {
namespace {

/// A node without edges counts as having one.
float total_of(const RowView& degrees, int64_t row) {
  return degrees.width == 0
             ? 1
             : std::max(1.0F, std::reduce(degrees.rows[row], degrees.rows[row] + degrees.width));
}

at::Tensor scaled(const Pass& pass, const at::Tensor& rows, const RowView& degrees, float power,
                  float factor) {
  const Matrix scales = Matrix::allocate(rows.size(0), 1);
  for (int64_t i = 0; i < scales.rows; ++i)
    scales.data[i] = factor * std::pow(total_of(degrees, i), power);
  return rows.mul(pass.constant(scales));
}

/// Adds the means of the neighbours' `states` to the `outputs`.
void add_means(const Pass& pass, const Block& block, const Tensors& states,
               std::span<const RowView> degrees, Tensors& outputs) {
  const Schema& schema = pass.model.schema();
  std::vector<int> columns(schema.num_node_types());
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    const int column = columns[relation.dest_type]++;
    const Segments& edges = block.relations[r];
    if (edges.size() == 0) continue;
    const RowView& own = degrees[relation.dest_type];
    const Matrix weights = Matrix::allocate(edges.offsets.back(), 1);
    for (int64_t i = 0; i < edges.size(); ++i) {
      const float share = own.rows[edges.rows[i]][column] / total_of(own, edges.rows[i]);
      std::fill(weights.row(edges.offsets[i]), weights.row(edges.offsets[i + 1]),
                share / static_cast<float>(edges.degree(i)));
    }
    const at::Tensor sums = pass.ops().weighted_sum(states[relation.source_type],
                                                    pass.constant(weights), borrow(edges));
    at::Tensor& output = outputs[relation.dest_type];
    output = add_rows(output, edges.rows, pass.carry != nullptr ? pass.carry->sum(r, sums) : sums);
  }
}

}  // namespace

Tensors light_layers(const Pass& pass, int stage, std::span<const Block> blocks,
                     const States& inputs, std::span<const RowView> degrees) {
  const ModelSpec& spec = pass.spec();
  const int64_t width = spec.hidden_size;
  Tensors states, own;
  for (size_t type = 0; type < inputs.size(); ++type) {
    // Layer by layer, a type that this stage does not read has no width.
    const at::Tensor given = inputs[type].values();
    const at::Tensor rows =
        given.defined() && given.size(1) > 0 ? given : pass.zeros({0, spec.width_after(stage)});
    states.push_back(stage == 0 ? scaled(pass, rows, degrees[type], -0.5, 1)
                                : rows.narrow(1, 0, width));
    own.push_back(stage == 0 ? states.back() : rows.narrow(1, width, width));
  }
  for (const Block& block : blocks) {
    for (size_t type = 0; type < own.size(); ++type) {
      if (const int64_t count = block.selves[type].size(); count < own[type].size(0))
        own[type] = own[type].narrow(0, 0, count);
    }
    Tensors outputs = own;
    add_means(pass, block, states, degrees, outputs);
    states = std::move(outputs);
    ++stage;
  }
  for (size_t type = 0; type < states.size(); ++type) {
    if (stage == spec.layers || stage == 0) {
      states[type] =
          scaled(pass, states[type], degrees[type], 0.5, 1.0F / static_cast<float>(stage + 1));
    } else {
      states[type] = at::cat({states[type], own[type]}, 1);
    }
  }
  return states;
}

}  // namespace squall
