// One RGCN layer (Schlichtkrull et al., 2018) before its activation: the sum over relations of the
// neighbours' mean times the relation's weight, plus the node's own state times a shared weight,
// plus a bias.
#pragma once

#include <vector>

#include "kernels/tensors.h"
#include "models/model.h"
#include "sampling/sampler.h"

namespace squall {

/// Stored rows, times a `projection` if there is one.
struct Factor {
  const RowView* rows;
  /// Receives the rows' gradient; undefined for fixed rows. Only the reference reads its values.
  at::Tensor handle;
  at::Tensor projection;
};

/// By node type: the nodes' states, as a sum of factors.
using States = std::vector<std::vector<Factor>>;

/// By node type, a row for each of the block's destinations.
Tensors rgcn_layer(Model& model, int layer, const Block& block, const States& states);

}  // namespace squall
