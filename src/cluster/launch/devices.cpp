// Assigns GPUs to ranks. Each rank in turn takes the least used of the GPUs that it sees. Ranks may
// see the same GPU under different indices, so GPUs are compared by UUID where nvidia-smi gives
// one. NCCL is planned only if every rank gets a GPU to itself, and no two have MIG slices on one
// machine, which may be of one card.
#include "cluster/launch/devices.h"

#include <sched.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "base/parallel.h"
#include "cluster/launch/gpu_search.h"

namespace squall {

std::vector<int> usable_cores() {
  cpu_set_t set;
  const bool known = sched_getaffinity(0, sizeof set, &set) == 0;
  std::vector<int> cores;
  for (int core = 0; core < (known ? CPU_SETSIZE : available_cores()); ++core) {
    if (!known || CPU_ISSET(core, &set)) cores.push_back(core);
  }
  if (const std::optional<int> quota = core_quota(); quota && *quota < std::ssize(cores))
    cores.resize(*quota);
  return cores;
}

DevicePlan plan_devices(std::span<const RankGpus> ranks) {
  DevicePlan plan{std::vector<std::optional<int>>(ranks.size())};
  if (std::ranges::all_of(ranks, [](const RankGpus& rank) { return rank.visible.empty(); }))
    return plan;
  std::map<std::pair<std::string, std::string>, std::vector<size_t>> users;
  std::map<std::string, size_t> first_on_slice;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    const RankGpus& own = ranks[rank];
    if (own.visible.empty()) {
      plan.reason = fmt::format("rank {} on {} sees no GPU", rank, own.host);
      continue;
    }
    const auto chosen = std::ranges::min_element(
        own.visible, {}, [&](const std::string& gpu) { return users[{own.host, gpu}].size(); });
    plan.devices[rank] = static_cast<int>(chosen - own.visible.begin());
    std::vector<size_t>& sharing = users[{own.host, *chosen}];
    if (!sharing.empty() && plan.reason.empty()) {
      plan.reason = fmt::format("ranks {} and {} share GPU {} on {}", sharing.front(), rank,
                                *chosen, own.host);
    }
    sharing.push_back(rank);
    if (!is_mig_slice(*chosen)) continue;
    const size_t first = first_on_slice.try_emplace(own.host, rank).first->second;
    if (first != rank && plan.reason.empty())
      plan.reason = fmt::format("ranks {} and {} have MIG slices on {}", first, rank, own.host);
  }
  plan.nccl = plan.reason.empty();
  return plan;
}

}  // namespace squall
