#include "learn/train/step_queue.h"

#include "base/log.h"

namespace squall {

void add_prefetch_groups(const World& world, int threads, PrefetchGroups& groups) {
  // Each thread holds a batch on the device, and a connection to every other rank.
  constexpr int kMostThreads = 8;
  // Joining has a deadline, which this exchange lets all ranks start together.
  const int count = std::ranges::min(
      world.group().gather("spare cores", std::vector{std::clamp(threads - 1, 1, kMostThreads)}));
  while (std::ssize(groups) < count)
    groups.push_back(world.join(fmt::format("prefetch {}", groups.size())));
  log_info("Prefetch threads in each rank: {}", count);
}

}  // namespace squall
