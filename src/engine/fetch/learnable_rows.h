#pragma once

#include <vector>

#include "base/random.h"
#include "engine/fetch/owned_rows.h"

namespace squall {

/// The trained input rows of the nodes that this rank owns, with Adam's state for each. They change
/// in every step, so only the training thread may read them.
struct LearnableRows {
  LearnableRows(const Graph& graph, const std::vector<int64_t>& widths);

  /// Uniform over [-1, 1), keyed by type and original id.
  void initialise(const Graph& graph, Key key) const;

  /// One step of Adam on each of the `nodes`.
  void update(int type, std::span<const GlobalId> nodes, const RowView& gradients, double rate);

  OwnedRows values, first, second;
  /// By type and row: how many updates it has had.
  std::vector<Buffer<int32_t>> steps;
};

}  // namespace squall
