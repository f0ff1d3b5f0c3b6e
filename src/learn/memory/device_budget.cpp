#include "learn/memory/device_budget.h"

namespace squall {

Residency residency_of(const Plan& plan, int64_t free_bytes) {
  Residency residency{.bytes = plan.config.resident_size.value_or(free_bytes / 2),
                      .features = plan.config.feature_precision,
                      .with_moments = plan.trains()};
  // Only a fused step can use either, and it has no products in bfloat16.
  residency.reaches_peers = residency.wants_edges =
      plan.model.fused && plan.config.compute_precision == Precision::kFull && plan.can_be_fused();
  for (const TaskPlan& task : plan.tasks) {
    std::ranges::copy(plan.trains() ? task.train_fanouts : task.view.fanouts,
                      std::back_inserter(residency.fanouts));
  }
  if (plan.tasks.empty()) residency.fanouts = plan.view.fanouts;
  return residency;
}

}  // namespace squall
