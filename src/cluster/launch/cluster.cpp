#include "cluster/launch/cluster.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "cluster/hosts/hostlist.h"
#include "cluster/hosts/network.h"
#include "cluster/hosts/slurm_gpus.h"
#include "cluster/launch/child.h"
#include "cluster/launch/gpu_search.h"

namespace squall {
namespace {

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Returns the shell text that, put before a command, runs it in the container.
std::string container_prefix(const std::string& container) {
  if (container.empty()) return {};
  const size_t colon = std::min(container.find(':'), container.size() - 1);
  const std::string engine = container.substr(0, colon), name = container.substr(colon + 1);
  if (!name.empty() && !name.starts_with('-')) {
    if (engine == "docker" || engine == "podman") return shell_line({engine, "exec", name});
    if (engine == "apptainer") {
      return "apptainer exec --no-privs $([ -e /dev/nvidiactl ] && echo --nv) " +
             shell_line({name});
    }
  }
  reject(
      "--container {} is not docker:NAME, podman:NAME or apptainer:IMAGE. For another wrapper, use "
      "--exec-prefix.",
      quote(container));
}

Words ssh_options(const ClusterConfig& config) {
  Words ssh = {"ssh", "-T", "-o", "BatchMode=yes", "-o", "LogLevel=ERROR"};
  if (config.ssh_port) ssh = ssh + Words{"-p", std::to_string(*config.ssh_port)};
  if (!config.ssh_username.empty()) ssh = ssh + Words{"-l", config.ssh_username};
  return ssh;
}

/// Returns the real host name that the user's ssh config gives for `host`, which may be an alias.
std::string behind_alias(const ClusterConfig& config, const std::string& host) {
  for (const std::string& line :
       split(capture(ssh_options(config) + Words{"-G", host}, 10).output, "\n")) {
    if (line.starts_with("hostname ")) return line.substr(line.find(' ') + 1);
  }
  return host;
}

/// Returns an srun command that starts one task on each node. Slurm's limits for a task are unset,
/// so that this task gets all the cores and GPUs that the job has on its node. A step that asks for
/// no GPUs would still inherit the job's limits for them, so it asks.
Words srun(const Cluster& cluster, int component, int nodes) {
  const bool is_heterogeneous = cluster.component_starts.size() > 2;
  Words command = {"env"};
  for (const char* name :
       {"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_GPUS", "SLURM_GPUS_PER_NODE",
        "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_NTASKS_PER_GPU",
        "SLURM_NTASKS_PER_TRES", "SLURM_TRES_BIND", "SLURM_TRES_PER_TASK"}) {
    command = command + Words{"-u", name};
    if (is_heterogeneous)
      command = command + Words{"-u", fmt::format("{}_HET_GROUP_{}", name, component)};
  }
  command.emplace_back("srun");
  if (!cluster.resources[component].empty())
    command.push_back("--gres=" + cluster.resources[component]);
  if (is_heterogeneous) command.push_back(fmt::format("--het-group={}", component));
  return command + Words{fmt::format("--nodes={}", nodes),
                         fmt::format("--ntasks={}", nodes),
                         "--ntasks-per-node=1",
                         "--overlap",
                         "--cpu-bind=none",
                         "--kill-on-bad-exit=0",
                         "--quiet"};
}

SlurmGpus ask_slurm_for_gpus(const std::string& job, double seconds) {
  const Captured answer = capture({"scontrol", "--details", "show", "job", job}, seconds);
  if (answer.exit_code != 0) {
    log_warning("scontrol does not say which GPUs the job has, so some may go unused: {}",
                answer.exit_code ? split(trim(answer.errors), "\n").back() : "no answer in time");
  }
  return parse_slurm_gpus(answer.output, job);
}

/// Sets the cluster's `resources`, and returns the job's number of GPUs on each host. The tasks of
/// a step all get the same number, which is the smallest in their component.
std::vector<int> claim_gpus(Cluster& cluster, const Allocation& allocation) {
  if (cluster.kind == Cluster::Kind::kLocal)
    return {static_cast<int>(parse_integer(variable("SLURM_GPUS_ON_NODE")).value_or(0))};
  std::vector<int> counts;
  for (size_t part = 0; part < allocation.job_ids.size(); ++part) {
    SlurmGpus gpus = ask_slurm_for_gpus(allocation.job_ids[part], cluster.config.start_timeout);
    const int first = allocation.component_starts[part];
    for (int host = first; host < allocation.component_starts[part + 1]; ++host)
      counts.push_back(gpus.counts[cluster.hosts[host]]);
    const int fewest = std::ranges::min(std::span(counts).subspan(first));
    const Words all = Words{fmt::format("gpu:{}", fewest)} + gpus.other_resources;
    cluster.resources.push_back(fewest > 0 ? join(all, ",") : "");
  }
  return counts;
}

Cluster cluster_of(const Allocation& allocation, const ClusterConfig& config, bool uses_gpus) {
  const bool here = allocation.hosts == Words{variable("SLURMD_NODENAME")};
  Cluster cluster{.config = config,
                  .kind = here ? Cluster::Kind::kLocal : Cluster::Kind::kSlurm,
                  .hosts = allocation.hosts,
                  .ranks_per_host = config.num_trainers.value_or(allocation.tasks_per_host),
                  .component_starts = allocation.component_starts};
  const auto [fewest, most] = std::ranges::minmax(claim_gpus(cluster, allocation));
  if (!uses_gpus || fewest == 0) return cluster;
  if (fewest < most) {
    log_info(
        "note: Slurm gave the job from {0} to {1} GPUs on a host, and each host uses {0}. Ask with "
        "--gpus-per-node to have none idle.",
        fewest, most);
  }
  if (config.num_trainers) return cluster;
  if (allocation.tasks_per_gpu > 0) {
    // Slurm spreads the tasks evenly, even if the GPUs are not.
    cluster.ranks_per_host = allocation.tasks_per_gpu * fewest;
  } else if (!allocation.asks_for_tasks && fewest > 1) {
    log_info("note: the job asks Slurm for no number of tasks, so it has one rank for each GPU");
    cluster.ranks_per_host = fewest;
  }
  return cluster;
}

void check(const ClusterConfig& config, const std::optional<TaskPlace>& task) {
  const int ways = int{!config.ip_config.empty()} + int{!config.hosts.empty()} +
                   int{config.simulate_hosts.has_value()};
  if (ways > 1)
    reject("give only one of ip_config, hosts and simulate_hosts; 'none' unsets a file");
  const bool is_container = task && task->is_container();
  if (ways > 0 && task) {
    reject(
        "{} has already chosen the hosts. Leave out hosts and simulate_hosts, and set ip_config to "
        "'none'.",
        is_container ? "Kubernetes or SageMaker" : "srun, mpirun or torchrun");
  }
  if (is_container && (!config.container.empty() || !config.exec_prefix.empty()))
    reject("the job runs in containers already. Leave out --container and --exec-prefix.");
  for (const std::string& pair : config.extra_envs) {
    if (pair.find('=') == std::string::npos || pair.starts_with('=')) {
      reject("extra_envs: {} is not of the form NAME=VALUE", quote(pair));
    }
  }
  container_prefix(config.container);
}

Cluster find_hosts(const ClusterConfig& config, const std::optional<TaskPlace>& task,
                   bool uses_gpus) {
  using enum Cluster::Kind;
  if (task) {
    Cluster cluster{config, kTasks, task->names, config.num_trainers, *task};
    for (int i = cluster.size(); i < task->count; ++i)
      cluster.hosts.push_back(fmt::format("task {}", i));
    if (config.interface.empty()) cluster.config.interface = task->interface;
    return cluster;
  }
  const int ranks = static_cast<int>(config.num_trainers.value_or(1));
  if (!config.ip_config.empty() || !config.hosts.empty()) {
    const Words hosts =
        config.hosts.empty() ? read_host_file(config.ip_config) : expand_hostlist(config.hosts);
    const auto is_this_machine = [](const std::string& host) {
      return host == "localhost" || host == kLoopback;
    };
    const bool here = config.ssh_username.empty() && std::ranges::all_of(hosts, is_this_machine);
    return {config, here ? kLocal : kSsh, hosts, ranks};
  }
  if (const auto allocation = config.simulate_hosts ? std::nullopt : read_allocation())
    return cluster_of(*allocation, config, uses_gpus);
  Cluster cluster{config, kLocal, {host_name()}, ranks};
  if (config.simulate_hosts) cluster.hosts.clear();
  for (int i = 0; i < config.simulate_hosts.value_or(0); ++i)
    cluster.hosts.push_back(fmt::format("simulated host {}", i));
  return cluster;
}

}  // namespace

std::string Cluster::own_address() const {
  if (kind == Kind::kLocal) return kLoopback;
  if (task.is_container()) return task.own_address;
  if (kind == Kind::kTasks) {
    // If task 0's host name resolves to loopback here, there is no telling which address the other
    // hosts have for it, so it listens on all of them.
    const std::string named = resolve(task.first_host).value_or(kLoopback);
    return task.first_host != kLoopback && is_loopback(named) ? "0.0.0.0" : named;
  }
  Words names = hosts;
  if (kind == Kind::kSsh) names.front() = behind_alias(config, names.front());
  return address_towards(names);
}

Cluster find_cluster(const ClusterConfig& config, const std::optional<TaskPlace>& task,
                     DeviceChoice device) {
  check(config, task);
  const bool uses_gpus = device != DeviceChoice::kCpu;
  Cluster cluster = find_hosts(config, task, uses_gpus);
  cluster.uses_gpus = uses_gpus;
  return cluster;
}

Words squall_command(const ClusterConfig& config, const Words& arguments) {
  // The program is looked for at the launcher's path, and then on the PATH.
  Words command =
      Words{"/bin/sh", "-c", R"(if [ -x "$0" ]; then exec "$0" "$@"; fi; exec squall "$@")",
            own_program()} +
      arguments;
  // The wheel's program must be told where its PyTorch is, and a login or a container forgets that.
  if (const std::string torch = variable("SQUALL_TORCH"); !torch.empty())
    command = Words{"env", "SQUALL_TORCH=" + torch} + command;
  if (config.exec_prefix.empty() && config.container.empty()) return command;
  // A scheduler sets CUDA_VISIBLE_DEVICES on the host, and a container may not inherit it. So the
  // host's shell reads the variable and sets it again inside.
  const std::string gpus =
      R"(${CUDA_VISIBLE_DEVICES+env "CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES"})";
  const std::string line =
      fmt::format(R"({} exec {} {} {} "$@")", shell_to_name_gpus(config.start_timeout),
                  config.exec_prefix, container_prefix(config.container), gpus);
  return Words{"/bin/sh", "-c", line, "sh"} + command;
}

Words command_on_host(const Cluster& cluster, int host, const Words& arguments) {
  Words command = squall_command(cluster.config, arguments);
  if (cluster.kind == Cluster::Kind::kSlurm) {
    const std::vector<int>& starts = cluster.component_starts;
    const auto component =
        static_cast<int>(std::ranges::upper_bound(starts, host) - starts.begin());
    return srun(cluster, component - 1, 1) + Words{"--nodelist=" + cluster.hosts[host]} + command;
  }
  if (cluster.kind != Cluster::Kind::kSsh) return command;
  // An active virtual environment is active on the hosts too, as it is under srun.
  if (const std::string environment = variable("VIRTUAL_ENV"); !environment.empty())
    command = Words{"/bin/sh", "-c", R"(PATH="$0/bin:$PATH" exec "$@")", environment} + command;
  return ssh_options(cluster.config) +
         Words{"--", cluster.hosts[host], "exec " + shell_line(command)};
}

Words command_on_component(const Cluster& cluster, int component, const Words& arguments) {
  const int first = cluster.component_starts[component];
  // Each agent's index follows from its SLURM_NODEID. A shell appends it to the arguments before
  // any container starts, because a container may drop the environment.
  const std::string line = fmt::format(R"sh(exec "$@" "$((SLURM_NODEID + {}))")sh", first);
  return srun(cluster, component, cluster.component_starts[component + 1] - first) +
         Words{"/bin/sh", "-c", line, "sh"} + squall_command(cluster.config, arguments);
}

bool is_turned_away(std::string_view errors) {
  // OpenSSH names the function that failed, with kex or, before version 8, ssh in front.
  return errors.find("_exchange_identification") != std::string_view::npos;
}

double seconds_before_login(int host, int tries) {
  // Hosts that were turned away together should not come back together.
  const auto percent = static_cast<double>(50 + Key(0).with(host).below(100, tries));
  return 0.125 * (1 << tries) * percent / 100;
}

}  // namespace squall
