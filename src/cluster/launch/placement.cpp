// Numbers the ranks host by host, and divides each host's ranks evenly among its agents. A layout
// needs the same number of ranks on every host. If the hosts differ, the layout uses the greatest
// common divisor of their numbers, and a larger host counts as several. Ranks on one machine that
// may use the same set of cores divide it evenly.
#include "cluster/launch/placement.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/log.h"
#include "cluster/launch/devices.h"

namespace squall {
namespace {

/// Returns the agents of each host. The hosts are in the order of their first agents.
std::vector<std::vector<int>> group_by_host(std::span<const AgentInfo> agents) {
  std::vector<std::vector<int>> hosts;
  std::map<std::string, size_t> indices;
  for (int agent = 0; agent < std::ssize(agents); ++agent) {
    const size_t host = indices.try_emplace(agents[agent].host, hosts.size()).first->second;
    hosts.resize(indices.size());
    hosts[host].push_back(agent);
  }
  return hosts;
}

void share_machines(std::span<const AgentInfo> agents, std::vector<RankPlace>& places) {
  std::map<std::pair<std::string, std::vector<int>>, int> ranks_on;
  std::vector<RankGpus> gpus;
  for (const RankPlace& place : places) {
    ++ranks_on[{agents[place.agent].machine, agents[place.agent].cores}];
    gpus.push_back({agents[place.agent].machine, agents[place.agent].gpus});
  }
  const DevicePlan plan = plan_devices(gpus);
  if (!plan.reason.empty())
    log_info("note: {}, so all ranks use Gloo rather than NCCL", plan.reason);
  for (size_t rank = 0; rank < places.size(); ++rank) {
    const AgentInfo& agent = agents[places[rank].agent];
    places[rank].cores =
        std::max(1, static_cast<int>(agent.cores.size()) / ranks_on[{agent.machine, agent.cores}]);
    places[rank].device = plan.devices[rank];
    places[rank].nccl = plan.nccl;
  }
}

}  // namespace

std::vector<RankPlace> place_ranks(std::span<const AgentInfo> agents,
                                   std::optional<int> ranks_per_host) {
  const std::vector<std::vector<int>> hosts = group_by_host(agents);
  std::vector<RankPlace> places;
  int common = 0;
  for (int host = 0; host < std::ssize(hosts); ++host) {
    const int tasks = static_cast<int>(hosts[host].size()), ranks = ranks_per_host.value_or(tasks);
    if (ranks % tasks != 0) {
      reject(
          "num_trainers is {}, and {} runs {} tasks. Leave it out to have one rank in each task.",
          ranks, agents[hosts[host].front()].machine, tasks);
    }
    common = std::gcd(common, ranks);
    for (int local = 0; local < ranks; ++local) {
      const int agent = hosts[host][local / (ranks / tasks)];
      places.push_back({.agent = agent,
                        .host = host,
                        .local_rank = local,
                        .local_size = ranks,
                        .interface = agents[agent].interface,
                        .address = agents[agent].address,
                        .first_address = agents.front().address});
    }
  }
  const int world = static_cast<int>(places.size());
  for (int rank = 0; rank < world; ++rank)
    places[rank].layout = {world / std::max(common, 1), common, rank};
  share_machines(agents, places);
  return places;
}

std::vector<std::string> rank_variables(const RankPlace& place) {
  return {
      fmt::format("RANK={}", place.layout.rank),
      fmt::format("WORLD_SIZE={}", place.layout.world_size()),
      fmt::format("LOCAL_RANK={}", place.local_rank),
      fmt::format("LOCAL_WORLD_SIZE={}", place.local_size),
      fmt::format("GROUP_RANK={}", place.host),
      fmt::format("MASTER_ADDR={}", place.first_address),
      fmt::format("MASTER_PORT={}", place.port),
      fmt::format("GLOO_SOCKET_IFNAME={}", place.interface),
      fmt::format("NCCL_SOCKET_IFNAME=={}", place.interface),
      "TORCHELASTIC_USE_AGENT_STORE=False",
      fmt::format("SQUALL_DEVICE={}", place.device ? fmt::format("cuda:{}", *place.device) : "cpu"),
      fmt::format("SQUALL_BACKEND={}", place.nccl ? "nccl" : "gloo"),
      fmt::format("SQUALL_RESTART_COUNT={}", place.attempt)};
}

}  // namespace squall
