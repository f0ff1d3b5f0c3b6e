#pragma once

#include "base/layout.h"
#include "comm/transport.h"
#include "train/plan.h"

namespace squall {

/// One rank's whole part in `train`, `infer` or `embed`. Rank 0 prints the final scores.
void run_job(const Plan& plan, const Layout& layout, const Meeting& meeting, int threads);

}  // namespace squall
