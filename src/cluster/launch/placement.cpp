// Numbers the ranks host by host, and divides each host's ranks evenly among its agents. A layout
// needs the same number of ranks on every host. If the hosts differ, the layout uses the greatest
// common divisor of their numbers, and a larger host counts as several. Ranks on one machine that
// may use the same set of cores divide it evenly.
#include "cluster/launch/placement.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/error.h"
#include "cluster/launch/devices.h"
#include "cluster/launch/gpu_search.h"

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

DevicePlan plan_for(std::span<const AgentInfo> agents, std::span<const RankPlace> places) {
  std::vector<RankGpus> gpus;
  for (const RankPlace& place : places)
    gpus.push_back({agents[place.agent].machine, agents[place.agent].gpus});
  return plan_devices(gpus);
}

void share_machines(std::span<const AgentInfo> agents, std::vector<RankPlace>& places) {
  std::map<std::pair<std::string, std::vector<int>>, int> ranks_on;
  for (const RankPlace& place : places)
    ++ranks_on[{agents[place.agent].machine, agents[place.agent].cores}];
  const DevicePlan plan = plan_for(agents, places);
  for (size_t rank = 0; rank < places.size(); ++rank) {
    const AgentInfo& agent = agents[places[rank].agent];
    places[rank].cores =
        std::max(1, static_cast<int>(agent.cores.size()) / ranks_on[{agent.machine, agent.cores}]);
    places[rank].device = plan.devices[rank];
    places[rank].nccl = plan.nccl;
    // CUDA may show a process only the first of several MIG slices, and no whole GPU beside it.
    const std::optional<int> device = plan.devices[rank];
    if (device && std::ranges::any_of(agent.gpus, is_mig_slice)) {
      places[rank].only_gpu = agent.gpus[*device];
      places[rank].device = 0;
    }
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
                        .nccl_interface = agents[agent].nccl_interface,
                        .first_address = agents.front().address});
    }
  }
  const int world = static_cast<int>(places.size());
  for (int rank = 0; rank < world; ++rank)
    places[rank].layout = {world / std::max(common, 1), common, rank};
  share_machines(agents, places);
  return places;
}

std::string why_no_nccl(std::span<const AgentInfo> agents, std::span<const RankPlace> places) {
  const std::string reason = plan_for(agents, places).reason;
  return reason.empty() ? "" : reason + ", so all ranks use Gloo rather than NCCL";
}

std::string describe_idle_gpus(std::span<const AgentInfo> agents,
                               std::span<const RankPlace> places) {
  std::set<std::pair<std::string, std::string>> seen, used;
  std::map<std::string, std::set<std::string>> by_host;
  const DevicePlan plan = plan_for(agents, places);
  for (size_t rank = 0; rank < places.size(); ++rank) {
    const AgentInfo& agent = agents[places[rank].agent];
    for (const std::string& gpu : agent.gpus) seen.emplace(agent.machine, gpu);
    by_host[agent.host].insert(agent.gpus.begin(), agent.gpus.end());
    if (const std::optional<int> device = plan.devices[rank])
      used.emplace(agent.machine, agent.gpus[*device]);
  }
  if (used.size() == seen.size()) return "";
  size_t fewest = seen.size();
  for (const auto& [host, gpus] : by_host) fewest = std::min(fewest, gpus.size());
  const bool can_use_more =
      fewest * by_host.size() > places.size() && fewest * by_host.size() <= seen.size();
  return fmt::format(
      "the job uses {} of the {} GPUs that it sees{}", used.size(), seen.size(),
      can_use_more ? fmt::format(", and --num-trainers {} would use more", fewest) : "");
}

std::vector<std::string> rank_variables(const RankPlace& place) {
  // An equals sign asks NCCL for just this interface, and not all whose names begin so.
  const std::string nccl_interface =
      place.nccl_interface.empty() ? "=" + place.interface : place.nccl_interface;
  std::vector<std::string> variables = {
      fmt::format("RANK={}", place.layout.rank),
      fmt::format("WORLD_SIZE={}", place.layout.world_size()),
      fmt::format("LOCAL_RANK={}", place.local_rank),
      fmt::format("LOCAL_WORLD_SIZE={}", place.local_size),
      fmt::format("GROUP_RANK={}", place.host),
      fmt::format("MASTER_ADDR={}", place.first_address),
      fmt::format("MASTER_PORT={}", place.port),
      fmt::format("GLOO_SOCKET_IFNAME={}", place.interface),
      fmt::format("NCCL_SOCKET_IFNAME={}", nccl_interface),
      "TORCHELASTIC_USE_AGENT_STORE=False",
      fmt::format("SQUALL_DEVICE={}", place.device ? fmt::format("cuda:{}", *place.device) : "cpu"),
      fmt::format("SQUALL_BACKEND={}", place.nccl ? "nccl" : "gloo"),
      fmt::format("SQUALL_RESTART_COUNT={}", place.attempt)};
  if (!place.only_gpu.empty())
    variables.push_back(fmt::format("{}={}", kVisibleGpus, place.only_gpu));
  return variables;
}

}  // namespace squall
