#include "learn/train/schedule.h"

#include <numeric>

#include "base/parallel.h"

namespace squall {

Schedule::Schedule(const LoadedModel& model, const Tasks& tasks, int64_t global_batch_size) {
  for (const auto& task : tasks) {
    for (const int64_t count : task->train_counts()) items_ += count;
  }
  const bool share = tasks.size() > 1 && !model.plan.is_multi_task();
  for (const auto& task : tasks) {
    const TaskConfig& config = task->plan.config;
    const std::vector<int64_t> counts = task->train_counts();
    const int64_t total = std::reduce(counts.begin(), counts.end()),
                  batch = model.plan.global_batch(config, global_batch_size);
    const int64_t steps = divide_up(share ? items_ : total, batch);
    steps_in_epoch_ = std::max(steps_in_epoch_, steps);
    const Key key = order_key(model.key, orders_.size());
    std::vector<ItemOrder>& orders = orders_.emplace_back();
    const NegativeSampler sampler = config.train_negative_sampler;
    if (!config.on_links() || (sampler != NegativeSampler::kAllTypesUniform &&
                               sampler != NegativeSampler::kAllTypesJoint)) {
      orders.push_back({0, total, steps, share ? 0 : batch, false, key});
      continue;
    }
    for (int64_t first = 0; const int64_t count : counts) {
      orders.push_back({first, count, steps, 0, true, key.with("relation").with(first)});
      first += count;
    }
  }
}

std::vector<int64_t> Schedule::ordinals(int task, int64_t index) const {
  std::vector<int64_t> ordinals;
  for (const ItemOrder& order : orders_[task])
    std::ranges::copy(order.ordinals(index), std::back_inserter(ordinals));
  return ordinals;
}

}  // namespace squall
