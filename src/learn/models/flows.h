// Splits a layer's work by relation, at a cost that follows the sampled edges. The rows of all
// relations are gathered at once, and their results added at once.
#pragma once

#include "learn/models/layers.h"

namespace squall {

/// One relation that has edges in the block.
struct Flow {
  int relation, source_type, dest_type;
  /// The sources are rows of `sources`.
  SharedSegments segments;
  /// With edge states there is a row for each edge, in both of these.
  at::Tensor sources, edges;
  /// For the layer to fill in, with a row for each segment.
  at::Tensor result;

  /// The sources, combined with the edges' states if there are any.
  at::Tensor combined(EdgeOp op) const;
};

enum class Which : bool { kAll, kWithEdgeStates };
std::vector<Flow> find_flows(const Schema& schema, const LayerInput& input,
                             Which which = Which::kAll);

/// For each flow, the row of each segment's destination. `table_of` is asked once for a type.
Tensors dest_rows(std::span<const Flow> flows, const std::function<at::Tensor(int)>& table_of);

/// Adds each flow's result to its destinations' rows.
void add_results(std::span<const Flow> flows, Tensors& outputs);

}  // namespace squall
