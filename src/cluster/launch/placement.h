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
  /// Those that it is bound to.
  std::vector<int> cores;
  std::vector<std::string> gpus;
  std::string interface;
  std::string address;
};

struct RankPlace {
  int agent = 0;
  /// Where hosts have unequal numbers of ranks, this divides them into equal smaller ones.
  Layout layout;
  int host = 0;
  int local_rank = 0;
  int local_size = 1;
  int cores = 1;
  std::string interface;
  std::string address;
  std::optional<int> device;
  bool nccl = false;

  /// Where rank 0 listens.
  std::string first_address;
  int port = 0;
  /// The same in every attempt of one launch.
  std::string token;
  int attempt = 0;
};

/// Numbers the ranks host by host. Without `ranks_per_host`, each agent has one.
std::vector<RankPlace> place_ranks(std::span<const AgentInfo> agents,
                                   std::optional<int> ranks_per_host);

/// NAME=VALUE for torch.distributed and its backends.
std::vector<std::string> rank_variables(const RankPlace& place);

}  // namespace squall
