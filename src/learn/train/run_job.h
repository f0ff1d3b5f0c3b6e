#pragma once

#include "learn/plan/plan.h"
#include "learn/train/rank_setup.h"

namespace squall {

/// One rank's whole part in `train`, `infer` or `embed`. Rank 0 prints the final scores.
void run_job(const Plan& plan, const RankSetup& setup);

}  // namespace squall
