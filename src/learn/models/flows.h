// Splits a layer's work by relation, at a cost that follows the sampled edges. The rows of all
// relations are gathered at once, and their results added at once.
#pragma once

#include "learn/models/layers.h"

namespace squall {

/// The work of one relation that has edges in the block.
struct Flow {
  int relation, source_type, dest_type;
  /// The relation's edges, whose sources are renumbered to be rows of `sources`.
  SharedSegments segments;
  /// The states of the sources and, if the relation has features, of the edges. When `edges` is
  /// defined, both tensors have a row for each edge.
  at::Tensor sources, edges;
  /// The layer fills this in with its messages: a row for each segment.
  at::Tensor result;

  /// The sources, combined with the edges' states if there are any.
  at::Tensor combined(EdgeOp op) const;
};

enum class Which : bool { kAll, kWithEdgeStates };
std::vector<Flow> find_flows(const Schema& schema, const LayerInput& input,
                             Which which = Which::kAll);

/// Returns, for each flow, the row of each segment's destination. The rows come from
/// `table_of(type)`, which is called at most once for each node type.
Tensors dest_rows(std::span<const Flow> flows, const std::function<at::Tensor(int)>& table_of);

/// Adds each flow's result to its destinations' rows.
void add_results(std::span<const Flow> flows, Tensors& outputs);

}  // namespace squall
