#include "report/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>

namespace squall {
namespace {

using Advice = std::vector<std::string>;
using enum RankTotals::Phase;

constexpr double kMuchWaiting = 0.25, kUneven = 1.25, kFewHits = 0.5, kLargeCut = 0.5;

template <typename... Args>
void say(Advice& advice, fmt::format_string<Args...> format, Args&&... args) {
  advice.push_back(fmt::format(format, std::forward<Args>(args)...));
}

double mean_of(auto&& values) {
  double sum = 0, count = 0;
  for (const double value : values) sum += value, ++count;
  return sum / count;
}

void on_learning(const RunRecord& run, Advice& advice) {
  constexpr int64_t kFewestSteps = 20;
  if (!run.best_step)
    say(advice, "The run has not finished. If it was stopped, go on with --resume.");
  const int64_t steps = std::ssize(run.losses);
  if (steps < kFewestSteps) return;
  const auto losses = run.losses | std::views::values;
  const double early = mean_of(losses | std::views::take(steps / 10));
  const double late = mean_of(losses | std::views::reverse | std::views::take(steps / 10));
  if (late >= 0.98 * early) {
    say(advice,
        "The loss went from {:.4g} to {:.4g}, so little was learned. Try another lr, and check "
        "that node_feat_name names the features.",
        early, late);
    return;
  }
  if (!run.best_step || !run.best.contains("val")) return;
  const int64_t last = run.losses.rbegin()->first;
  if (*run.best_step == last)
    say(advice, "Validation was best at the last step. More num_epochs may improve it.");
  if (2 * *run.best_step < last) {
    say(advice,
        "Validation was best at step {} of {}. use_early_stop would save the rest, and more "
        "dropout or wd_l2norm may delay overfitting.",
        *run.best_step, last);
  }
}

void on_time(const RunRecord& run, Advice& advice) {
  const std::vector<RankTotals> ranks = run.ranks();
  const RankTotals total = total_of(ranks);
  if (total.work() <= 0) return;
  const auto slowest = std::ranges::max_element(ranks, {}, &RankTotals::work);
  const double excess = slowest->work() * static_cast<double>(ranks.size()) / total.work();
  if (excess > kUneven) {
    say(advice,
        "Rank {} works {:.1f} times as long as the average, and the others wait for it. Look "
        "at its partitions below, and at what else its host runs.",
        slowest - ranks.begin(), excess);
  }
  const auto& seconds = total.seconds;
  const double waiting = seconds[kWaiting] / (total.work() + seconds[kWaiting]);
  if (waiting < kMuchWaiting) return;
  const std::string fact = fmt::format("Ranks wait for {:.0f}% of a step", 100 * waiting);
  const bool starved = seconds[kSampling] + seconds[kFetching] > total.work();
  if (!starved) {
    if (excess > kUneven || ranks.size() == 1) return;
    say(advice,
        "{}, mostly for one another's gradients and rows. A larger batch needs fewer "
        "exchanges.",
        fact);
  } else if (seconds[kSampling] > seconds[kFetching] || total.remote_inputs <= 0) {
    say(advice,
        "{}, mostly for sampling, which has one thread in each. Raise --num-trainers if cores "
        "are free, or lower the fanout.",
        fact);
  } else {
    const double hits = total.cache_hits / total.remote_inputs;
    say(advice, "{}, mostly for other hosts' features, of which {:.0f}% are found in the cache. {}",
        fact, 100 * hits,
        hits < kFewHits ? "Raise cache_size." : "Check the network with squall doctor.");
  }
}

void on_partitions(const RunRecord& run, Advice& advice) {
  if (run.hosts < 2 || run.parts.empty()) return;
  const int64_t parts = std::ssize(run.parts.begin()->second);
  if (parts % run.hosts != 0 && parts < 4 * run.hosts) {
    say(advice, "{} partitions do not divide among {} hosts. Run squall partition --num-parts {}.",
        parts, run.hosts, run.hosts);
  }
  if (run.part_method == "random" || (run.edge_cut >= kLargeCut && run.part_method != "metis")) {
    say(advice,
        "The partitioning, by {}, cuts {:.0f}% of the edges. squall partition --part-method "
        "metis may cut fewer, and save traffic.",
        run.part_method, 100 * run.edge_cut);
  }
  for (const auto& [name, counts] : run.parts) {
    const double excess = std::ranges::max(counts) / mean_of(counts);
    if (!(excess > kUneven)) continue;
    say(advice,
        "One partition has {:.1f} times its share of the {}. squall partition balances them.",
        excess, name == "train" ? "training items" : name);
  }
}

}  // namespace

Advice advise(const RunRecord& run) {
  Advice advice;
  on_learning(run, advice);
  on_time(run, advice);
  on_partitions(run, advice);
  return advice;
}

}  // namespace squall
