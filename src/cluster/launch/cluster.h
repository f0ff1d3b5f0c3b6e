// The hosts of a job, and the commands that start a program on them.
#pragma once

#include "cluster/hosts/scheduler.h"
#include "config/cluster_config.h"
#include "config/device_choices.h"

namespace squall {

struct Cluster {
  enum class Kind : uint8_t { kLocal, kSsh, kSlurm, kTasks };

  ClusterConfig config;
  Kind kind = Kind::kLocal;
  /// A name for each agent. Tasks have provisional ones, since their hosts are not known yet.
  Words hosts;
  /// It may be unset when a scheduler started the tasks, and each task then runs one rank.
  std::optional<int> ranks_per_host;
  TaskPlace task;
  /// As in an Allocation.
  std::vector<int> component_starts;
  /// For each component, the --gres that gets a task the job's GPUs on its node, if it has any.
  Words resources;
  /// If not, no host is asked for its GPUs.
  bool uses_gpus = true;

  int size() const { return static_cast<int>(hosts.size()); }

  /// Whether the ranks see the files that this process sees.
  bool is_here() const {
    return kind == Kind::kLocal && config.container.empty() && config.exec_prefix.empty();
  }

  /// The address of this machine that the hosts can reach.
  std::string own_address() const;
};

/// Works out the job's hosts. Flags take precedence, then what a scheduler says, and otherwise the
/// job runs on this machine.
Cluster find_cluster(const ClusterConfig& config, const std::optional<TaskPlace>& task,
                     DeviceChoice device = DeviceChoice::kAuto);

/// A command that runs Squall with these `arguments` on this machine, inside any container.
Words squall_command(const ClusterConfig& config, const Words& arguments);

/// A command that runs Squall with these `arguments` on one of the cluster's hosts.
Words command_on_host(const Cluster& cluster, int host, const Words& arguments);

/// A command that runs Squall on every host of one component of a Slurm allocation. Each gets its
/// host's index after the `arguments`.
Words command_on_component(const Cluster& cluster, int component, const Words& arguments);

/// An sshd, such as a bastion's, starts to turn callers away when ten are logging in at once.
inline constexpr int kLoginsAtOnce = 8;
inline constexpr int kLoginTries = 7;
/// The exit status for a failure of ssh itself.
inline constexpr int kSshFailed = 255;

/// Whether ssh says that the server hung up before the login, so that a later try may succeed.
bool is_turned_away(std::string_view errors);

/// How long to wait after a host's logins have been turned away `tries` times.
double seconds_before_login(int host, int tries);

}  // namespace squall
