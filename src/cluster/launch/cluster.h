// The hosts of a job, and the commands that start a program on them.
#pragma once

#include "config/cluster_config.h"
#include "cluster/hosts/scheduler.h"

namespace squall {

struct Cluster {
  enum class Kind : uint8_t { kLocal, kSsh, kSlurm, kTasks };

  ClusterConfig config;
  Kind kind = Kind::kLocal;
  /// A name for each agent. Tasks have provisional ones, since their hosts are not known yet.
  Words hosts;
  /// Unset for tasks, which then have one rank each.
  std::optional<int> ranks_per_host;
  TaskPlace task;

  int size() const { return static_cast<int>(hosts.size()); }

  /// Whether the ranks see the files that this process sees.
  bool is_here() const {
    return kind == Kind::kLocal && config.container.empty() && config.exec_prefix.empty();
  }

  /// The address of this machine that the hosts can reach.
  std::string own_address() const;
};

/// Flags come first, then what a scheduler says, and otherwise this machine.
Cluster find_cluster(const ClusterConfig& config, const std::optional<TaskPlace>& task);

/// A command that runs Squall with these `arguments` on this machine, inside any container.
Words squall_command(const ClusterConfig& config, const Words& arguments);

/// The same on one of the hosts.
Words command_on_host(const Cluster& cluster, int host, const Words& arguments);

/// The same on every host of a Slurm allocation, with the host's index as one more argument.
Words command_on_allocation(const Cluster& cluster, const Words& arguments);

}  // namespace squall
