#include "learn/train/schedule.h"

#include <numeric>

#include "base/parallel.h"

namespace squall {

Schedule::Schedule(const LoadedModel& model, const Tasks& tasks, int64_t global_batch_size)
    : plan_(model.plan) {
  if (plan_.glem) {
    items_ = tasks[0]->train_counts()[0];
    const int64_t steps = divide_up(items_, global_batch_size),
                  nodes = plan_.tasks[0].target_type(model.graph.schema()).count();
    steps_in_epoch_ = 2 * steps;
    orders_ = {{{0, items_, steps, global_batch_size, false, order_key(model.key)},
                {TaughtOrdinals(items_).all, nodes, divide_up(nodes, global_batch_size), 0, false,
                 order_key(model.key, 1)}}};
    return;
  }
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

/// Both sides take the nodes that are taught, and the one that learns takes those with labels too.
std::vector<int64_t> Schedule::glem_ordinals(int task, int64_t index) const {
  const Phase now = phase(index);
  std::vector<int64_t> ordinals = orders_[0][0].ordinals(index);
  if (now.is_taught && plan_.config.text.use_pseudolabel) {
    std::ranges::copy(orders_[0][1].ordinals(index), std::back_inserter(ordinals));
  } else if (now.is_taught) {
    for (int64_t& ordinal : std::span(ordinals).last(ordinals.size() / 2))
      ordinal += TaughtOrdinals(items_).training;
  }
  // Those that are taught come first, so the two sides agree on them even if a batch is cut short.
  const auto labelled =
      std::ranges::stable_partition(ordinals, [&](int64_t ordinal) { return ordinal >= items_; });
  if (plan_.tasks[task].side != now.side) ordinals.erase(labelled.begin(), labelled.end());
  return ordinals;
}

std::vector<int64_t> Schedule::ordinals(int task, int64_t index) const {
  if (plan_.glem) return glem_ordinals(task, index);
  std::vector<int64_t> ordinals;
  for (const ItemOrder& order : orders_[task])
    std::ranges::copy(order.ordinals(index), std::back_inserter(ordinals));
  return ordinals;
}

}  // namespace squall
