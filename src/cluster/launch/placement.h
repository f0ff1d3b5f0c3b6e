// Which agent runs which ranks.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/layout.h"

namespace squall {

/// What the launcher knows of an agent.
struct AgentInfo {
  /// Agents with the same host form one host of the job.
  std::string host;
  /// Hosts that share a machine share its cores and GPUs.
  std::string machine;
  /// The cores that the agent is bound to.
  std::vector<int> cores;
  std::vector<std::string> gpus;
  std::string interface;
  std::string address;
  /// The user's own NCCL_SOCKET_IFNAME, if any.
  std::string nccl_interface;
};

struct RankPlace {
  int agent = 0;
  /// If hosts have unequal numbers of ranks, the layout treats them as a larger number of equal
  /// hosts. `host`, `local_rank` and `local_size` describe the real host.
  Layout layout;
  int host = 0;
  int local_rank = 0;
  int local_size = 1;
  int cores = 1;
  std::string interface;
  std::string address;
  std::string nccl_interface;
  /// The index of the rank's GPU among those that it sees.
  std::optional<int> device;
  /// If this is not empty, the rank must see no other GPU.
  std::string only_gpu;
  bool nccl = false;

  /// Where rank 0 listens.
  std::string first_address;
  int port = 0;
  /// Identifies the launch, and stays the same when the job restarts.
  std::string token;
  int attempt = 0;
  /// Admits a rank to the others. Each attempt has its own.
  std::string secret;
};

/// Numbers the ranks host by host. If `ranks_per_host` is unset, each agent runs one rank.
std::vector<RankPlace> place_ranks(std::span<const AgentInfo> agents,
                                   std::optional<int> ranks_per_host);

/// Why the ranks cannot use NCCL. It is empty if they can, or if none sees a GPU.
std::string why_no_nccl(std::span<const AgentInfo> agents, std::span<const RankPlace> places);

/// Says so if the agents see GPUs that no rank has, and is otherwise empty.
std::string describe_idle_gpus(std::span<const AgentInfo> agents,
                               std::span<const RankPlace> places);

/// The environment variables, as NAME=VALUE, that torch.distributed and its backends need.
std::vector<std::string> rank_variables(const RankPlace& place);

}  // namespace squall
