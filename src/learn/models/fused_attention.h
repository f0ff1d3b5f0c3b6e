// The summed messages of GAT, RGAT and HGT, with all that is linear folded into one kernel's
// weights.
#pragma once

#include "learn/models/layers.h"

namespace squall {

/// Whether this layer should use `fused_gat_messages` or `fused_hgt_messages`, instead of working
/// relation by relation.
bool attends_fused(const Pass& pass, const LayerInput& input);

/// `of_relation` gives the scope of a relation's parameters.
Tensors fused_gat_messages(const Pass& pass, const LayerInput& input,
                           const std::function<Pass(int)>& of_relation);

/// `queries_of` gives the queries of one node type's destinations.
Tensors fused_hgt_messages(const Pass& pass, const LayerInput& input,
                           const std::function<at::Tensor(int)>& queries_of);

}  // namespace squall
