#include "cluster/launch/launcher.h"

#include <list>
#include <random>
#include <thread>

#include "base/log.h"
#include "base/signals.h"
#include "cluster/launch/agent.h"
#include "cluster/launch/channel.h"
#include "cluster/launch/child.h"

namespace squall {
namespace {

Listener listen_for_agents(const Cluster& cluster) {
  const bool tasks = cluster.kind == Cluster::Kind::kTasks;
  return listen_on(cluster.own_address(), tasks ? cluster.task.ports() : std::vector{0});
}

std::string new_token() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}", device(), device());
}

/// Runs the agent inside the container, while this process stays outside and passes on its output,
/// its signals and its exit status.
int run_wrapped_agent(const AgentSetup& setup, const ClusterConfig& config) {
  Words arguments = setup.arguments_without_index();
  arguments.push_back(std::to_string(setup.index));
  note_signals();
  Child agent({.command = squall_command(config, arguments), .orphan_signal = SIGTERM});
  for (Ticker ticker;;) {
    std::vector<int> descriptors;
    agent.add_descriptors(descriptors);
    ticker.tick(descriptors);
    for (const Child::Output& output : agent.update()) fmt::print(stderr, "{}", output.text);
    // SIGTERM and SIGUSR1 would kill the container's client instead of reaching the agent, so they
    // are not forwarded here. Task 0 gets them too, and tells every agent over its connection.
    const int number = take_signal();
    if (number != 0 && !is_warning_signal(number)) agent.signal(number);
    if (const auto status = agent.status()) return exit_code_of(*status);
  }
}

}  // namespace

void launch(const Cluster& cluster, const Program& program) {
  const bool tasks = cluster.kind == Cluster::Kind::kTasks;
  const Launch state{cluster, program, listen_for_agents(cluster),
                     tasks ? cluster.task.token : new_token(), new_token()};
  note_signals();
  for (int attempt = 0;; ++attempt) {
    const std::optional<Failure> failure = run_session(state, attempt);
    if (!failure) return;
    if (!will_restart(cluster, *failure, attempt)) throw JobFailed(*failure);
    log_warning("restart {} of {}, because {}", attempt + 1, cluster.config.max_restarts,
                failure->message);
  }
}

int follow(const TaskPlace& task, const ClusterConfig& config) {
  const AgentSetup setup{task.first_host, task.ports(), task.token,
                         static_cast<int>(config.start_timeout), task.index};
  const bool wrapped = !config.container.empty() || !config.exec_prefix.empty();
  int status = kAgainStatus;
  while (status == kAgainStatus)
    status = wrapped ? run_wrapped_agent(setup, config) : run_agent(setup);
  // srun, mpirun or torchrun may kill all tasks as soon as one fails, so a failing task waits to
  // give task 0 time to print the cause.
  if (status != 0) std::this_thread::sleep_for(std::chrono::seconds(1));
  return status;
}

void dismiss_tasks(const TaskPlace& task, int status) {
  const Listener listener = listen_for_agents({.kind = Cluster::Kind::kTasks, .task = task});
  std::list<Channel> callers;
  Ticker ticker;
  int told = 1;
  for (double waited = 0; told < task.count && waited < 10;) {
    waited += ticker.tick({listener.socket.get()});
    for (Descriptor& socket : accept_all(listener))
      callers.emplace_back(std::move(socket), task.token);
    for (Channel& caller : callers) {
      if (caller.receive().empty()) continue;
      caller.send({{"type", "bye"}, {"status", status}});
      ++told;
    }
  }
}

}  // namespace squall
