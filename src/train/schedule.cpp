#include "train/schedule.h"

#include <numeric>

#include "base/parallel.h"

namespace squall {
namespace {

/// A task's own batch_size keeps its ratio to the job's, so that it follows global_batch_size.
int64_t global_batch(const Job& job, const TaskConfig& task) {
  if (!job.plan.is_multi_task() || (!task.batch_size && !task.global_batch_size))
    return job.global_batch_size;
  if (task.global_batch_size) return *task.global_batch_size;
  const int64_t own = task.batch_size.value_or(0);
  return job.config.batch_size ? divide_up(job.global_batch_size * own, *job.config.batch_size)
                               : own;
}

}  // namespace

Schedule::Schedule(const Job& job, const Tasks& tasks) {
  for (const auto& task : tasks) {
    for (const int64_t count : task->train_counts()) items_ += count;
  }
  const bool share = tasks.size() > 1 && !job.plan.is_multi_task();
  for (const auto& task : tasks) {
    const TaskConfig& config = task->head.config;
    const std::vector<int64_t> counts = task->train_counts();
    const int64_t total = std::reduce(counts.begin(), counts.end()),
                  batch = global_batch(job, config);
    const int64_t steps = divide_up(share ? items_ : total, batch);
    steps_in_epoch_ = std::max(steps_in_epoch_, steps);
    const Key key = decks_.empty() ? job.key.with("order")
                                   : job.key.with("order of a task").with(decks_.size());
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
  for (const Deck& deck : decks_[task]) {
    const auto start_of = [&](int64_t step) {
      return deck.batch > 0 ? std::min(deck.count, step * deck.batch)
                            : static_cast<int64_t>(__int128_t{deck.count} * step / deck.steps);
    };
    const Permutation order(deck.key.with(index / deck.steps), deck.count);
    const int64_t begin = start_of(index % deck.steps);
    const int64_t end = std::max(start_of(index % deck.steps + 1), begin + int{deck.never_empty});
    for (int64_t i = begin; i < end; ++i) ordinals.push_back(deck.first + order(i));
  }
  return ordinals;
}

}  // namespace squall
