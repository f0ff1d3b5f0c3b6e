#pragma once

#include "engine/sampling/item_order.h"
#include "learn/plan/phase.h"
#include "learn/tasks/task.h"

namespace squall {

/// Which training items each step takes. The longest task sets the epoch, and shorter ones start
/// again. The target types of one task share its batch in proportion, as do relations for
/// `all_etype_*`.
class Schedule {
 public:
  Schedule(const LoadedModel& model, const Tasks& tasks, int64_t global_batch_size);

  int64_t steps_in_epoch() const { return steps_in_epoch_; }
  int64_t items() const { return items_; }

  /// `index` counts the run's steps from zero.
  std::vector<int64_t> ordinals(int task, int64_t index) const;
  Phase phase(int64_t index) const { return Phase::of(plan_, index, steps_in_epoch_); }

 private:
  std::vector<int64_t> glem_ordinals(int task, int64_t index) const;

  const Plan& plan_;
  /// For each task, one order for all its items or one for each relation.
  std::vector<std::vector<ItemOrder>> orders_;
  int64_t steps_in_epoch_ = 1, items_ = 0;
};

}  // namespace squall
