#include "config/cluster_config.h"

#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace squall {

void declare_cluster_options(Options& options, ClusterConfig& config) {
  constexpr Range kRanks{.least = 1, .most = 1024};
  constexpr Range kSeconds{.least = 1, .most = 1e6};
  options.section("Cluster");
  options.add("workspace", config.workspace, "The working folder, on every host.");
  options.add("num_trainers", config.num_trainers, kRanks, "Ranks on each host.")
      .by_default("the scheduler's tasks or GPUs, or 1");
  options.add("simulate_hosts", config.simulate_hosts, kRanks,
              "Hosts to simulate on loopback. Each opens only its own partitions.");
  options.add("ip_config", config.ip_config, "A file of hosts to reach by ssh, one a line.");
  options.add("hosts", config.hosts, "The same as a list, such as `n[01-03],other`.");
  options.add("ssh_port", config.ssh_port, {.least = 1, .most = 65535}, "The port of their sshd.")
      .by_default("ssh's own");
  options.add("ssh_username", config.ssh_username, "The user to log in as.")
      .by_default("ssh's own");
  options
      .add("container", config.container,
           "Run the ranks in `docker:NAME`, `podman:NAME` or `apptainer:IMAGE`. A flag only.")
      .flag_only = true;
  options
      .add("exec_prefix", config.exec_prefix,
           "Any other wrapper, as shell words, such as `env -i`. A flag only.")
      .flag_only = true;
  options.add("interface", config.interface, "The network interface for traffic between ranks.")
      .by_default("the one that reaches the launcher");
  options.add("num_omp_threads", config.num_omp_threads, kRanks, "Threads of each rank.")
      .by_default("OMP_NUM_THREADS, or cores / ranks");
  options.add("extra_envs", config.extra_envs, "`NAME=VALUE` pairs for each rank's environment.");
  options.add("max_restarts", config.max_restarts, {.least = 0, .most = 1e6},
              "Times to start again after a failure. Training goes on from its newest checkpoint.");
  options.add("start_timeout", config.start_timeout, kSeconds,
              "Seconds for all hosts to report at the start, and again for the ranks to connect.");
  options.add("stop_timeout", config.stop_timeout, kSeconds,
              "Seconds to write a checkpoint after SIGTERM.");
}

int thread_count(const ClusterConfig& config, int cores) {
  const char* variable = std::getenv("OMP_NUM_THREADS");
  const int64_t exported = parse_integer(variable != nullptr ? variable : "").value_or(0);
  return static_cast<int>(config.num_omp_threads.value_or(exported > 0 ? exported : cores));
}

bool enter_workspace(const ClusterConfig& config) {
  if (config.workspace.empty()) return false;
  std::error_code error;
  std::filesystem::current_path(config.workspace, error);
  if (error) {
    reject("workspace {} cannot be entered: {}", quote(config.workspace.string()), error.message());
  }
  return true;
}

}  // namespace squall
