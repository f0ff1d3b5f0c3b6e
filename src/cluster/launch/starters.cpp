#include "cluster/launch/starters.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace squall {

Starters::Starters(const Cluster& cluster, const AgentSetup& setup) : cluster_(cluster) {
  if (cluster.kind == Cluster::Kind::kSlurm) {
    starters_.emplace_back(command_on_allocation(cluster, setup.arguments_without_index()), 0,
                           cluster.size());
    return;
  }
  // The other tasks start their own agents.
  const int count = cluster.kind == Cluster::Kind::kTasks ? 1 : cluster.size();
  for (int agent = 0; agent < count; ++agent) {
    Words arguments = setup.arguments_without_index();
    arguments.push_back(std::to_string(agent));
    starters_.emplace_back(command_on_host(cluster, agent, arguments), agent, agent + 1);
  }
}

void Starters::add_descriptors(std::vector<int>& descriptors) const {
  for (const Starter& starter : starters_) starter.process.add_descriptors(descriptors);
}

bool Starters::running() const {
  return std::ranges::any_of(starters_,
                             [](const Starter& starter) { return !starter.process.status(); });
}

Words Starters::absent(const Starter& starter, const std::vector<bool>& joined) const {
  Words names;
  for (int agent = starter.first; agent < starter.end; ++agent) {
    if (!joined[agent]) names.push_back(cluster_.hosts[agent]);
  }
  return names;
}

std::optional<Failure> Starters::update(const std::vector<bool>& joined, bool quiet) {
  std::optional<Failure> failure;
  for (Starter& starter : starters_) {
    const bool one_host = starter.end == starter.first + 1;
    const std::vector<Child::Output> outputs = starter.process.update();
    const Words names = absent(starter, joined);
    for (const Child::Output& output : outputs) {
      const std::string_view text = trim(output.text);
      if (text.empty()) continue;
      // Until the agent joins, the latest line is held back. If the command then fails, that line
      // is likely to say why, and goes into the error message instead of the log.
      const bool holds = one_host && !names.empty();
      const std::string shown = holds ? std::exchange(starter.last_words, text) : std::string(text);
      if (!quiet && !shown.empty())
        log_info("[{}] {}", one_host ? cluster_.hosts[starter.first] : "srun", shown);
    }
    const std::optional<int> status = starter.process.status();
    if (!status || names.empty() || failure) continue;
    const std::string reason =
        starter.last_words.empty()
            ? fmt::format("the command exited with {}", exit_code_of(*status))
            : replace_all(starter.last_words, "error: ", "");
    failure = {Failure::Kind::kRun,
               fmt::format("cannot start Squall on {}: {}", join(names, ", "), reason)};
  }
  return failure;
}

void Starters::end_absent(const std::vector<bool>& joined) {
  for (const Starter& starter : starters_) {
    if (!absent(starter, joined).empty()) starter.process.signal(SIGTERM);
  }
}

}  // namespace squall
