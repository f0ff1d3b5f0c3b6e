#pragma once

#include "learn/models/optimiser.h"
#include "learn/plan/phase.h"

namespace squall {

/// The rates of all the dense parameters that training may change, in one step.
std::vector<Stretch> dense_rates(const Plan& plan, const Model& model, const Phase& phase);

double row_rate(const Plan& plan, int type, const Phase& phase);

}  // namespace squall
