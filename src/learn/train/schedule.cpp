#include "learn/train/schedule.h"

#include <numeric>

#include "base/parallel.h"

namespace squall {

Schedule::Schedule(const Job& job, const Tasks& tasks) {
  for (const auto& task : tasks) {
    for (const int64_t count : task->train_counts()) items_ += count;
  }
  const bool share = tasks.size() > 1 && !job.plan.is_multi_task();
  for (const auto& task : tasks) {
    const TaskConfig& config = task->head.config;
    const std::vector<int64_t> counts = task->train_counts();
    const int64_t total = std::reduce(counts.begin(), counts.end()),
                  batch = job.plan.global_batch(config, job.global_batch_size);
    const int64_t steps = divide_up(share ? items_ : total, batch);
    steps_in_epoch_ = std::max(steps_in_epoch_, steps);
    const Key key = order_key(job.key, decks_.size());
    std::vector<Deck>& decks = decks_.emplace_back();
    const NegativeSampler sampler = config.train_negative_sampler;
    if (!config.on_links() || (sampler != NegativeSampler::kAllTypesUniform &&
                               sampler != NegativeSampler::kAllTypesJoint)) {
      decks.push_back({0, total, steps, share ? 0 : batch, false, key});
      continue;
    }
    for (int64_t first = 0; const int64_t count : counts) {
      decks.push_back({first, count, steps, 0, true, key.with("relation").with(first)});
      first += count;
    }
  }
}

std::vector<int64_t> Schedule::ordinals(int task, int64_t index) const {
  std::vector<int64_t> ordinals;
  for (const Deck& deck : decks_[task])
    std::ranges::copy(deck.ordinals(index), std::back_inserter(ordinals));
  return ordinals;
}

}  // namespace squall
