// The optimisers, as the last jobs of a program.
#pragma once

#include "engine/kernels/penalty.h"
#include "engine/supply/supply.h"

namespace squall::fused {

struct UpdateRule {
  Regularisation regularisation;
  double weight_decay = 0, row_rate = 0;
};

/// A model's flat buffers. The moments are the first and then the second, each as long as `values`.
struct DenseState {
  Region values, gradients, moments;
  int64_t trained;
};

/// `step` holds an AdamStep, and the gradients have been summed over the `ranks`. Gives the penalty
/// as one float, or nothing if the rule has none.
Region update_dense(Program& program, const DenseState& state, const UpdateRule& rule, Region step,
                    int ranks);

void update_rows(Program& program, const ResidentRows& rows, const UsedRows& used, double rate);

}  // namespace squall::fused
