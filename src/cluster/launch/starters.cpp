#include "cluster/launch/starters.h"

#include <algorithm>

#include "base/text.h"

namespace squall {

Starters::Starters(const Cluster& cluster, const AgentSetup& setup, Keyring& keyring,
                   MergedLog& log)
    : cluster_(cluster), keyring_(keyring), log_(log) {
  const Words arguments = setup.arguments_without_index();
  if (cluster.kind == Cluster::Kind::kSlurm) {
    for (int part = 0; part + 1 < std::ssize(cluster.component_starts); ++part) {
      starters_.emplace_back(command_on_component(cluster, part, arguments),
                             cluster.component_starts[part], cluster.component_starts[part + 1]);
    }
    return;
  }
  // The other tasks start their own agents.
  const int count = cluster.kind == Cluster::Kind::kTasks ? 1 : cluster.size();
  for (int agent = 0; agent < count; ++agent) {
    Words own = arguments;
    own.push_back(std::to_string(agent));
    starters_.emplace_back(command_on_host(cluster, agent, own), agent, agent + 1);
  }
}

void Starters::add_descriptors(std::vector<int>& descriptors) const {
  for (const Starter& starter : starters_) {
    if (starter.process) starter.process->add_descriptors(descriptors);
  }
}

bool Starters::running() const {
  return std::ranges::any_of(starters_, [](const Starter& starter) {
    return starter.process && !starter.process->status();
  });
}

bool Starters::is_queued(int agent) const {
  return std::ranges::any_of(starters_, [&](const Starter& starter) {
    return starter.tries == 0 && starter.first <= agent && agent < starter.end;
  });
}

Words Starters::absent(const Starter& starter, const std::vector<bool>& joined) const {
  Words names;
  for (int agent = starter.first; agent < starter.end; ++agent) {
    if (!joined[agent]) names.push_back(cluster_.hosts[agent]);
  }
  return names;
}

void Starters::start_next(const std::vector<bool>& joined, double now) {
  int logins = 0;
  for (Starter& starter : starters_) {
    if (joined[starter.first]) continue;
    if (cluster_.kind == Cluster::Kind::kSsh && ++logins > kLoginsAtOnce) return;
    if (starter.process || now < starter.next_try) continue;
    if (starter.tries++ == 0) last_turn_ = now;
    starter.turned_away = false;
    starter.last_words.clear();
    // srun may be stopped when the launcher dies. Once continued, it ends with its agents.
    // Any other command may be stopped too, and then only SIGKILL ends it.
    const int orphan_signal = cluster_.kind == Cluster::Kind::kSlurm ? SIGCONT : SIGKILL;
    starter.process.emplace(ChildSetup{.command = starter.command, .orphan_signal = orphan_signal});
  }
}

/// Until the agent joins, the latest line is held back. If the command then fails, that line is
/// likely to say why, and goes into the error message instead of the log.
void Starters::hear(Starter& starter, std::string_view line, bool holds, bool quiet) {
  if (const std::optional<std::string> secret = read_agents_secret(line))
    return keyring_.add(*secret);
  if (line.empty()) return;
  starter.turned_away |= holds && is_turned_away(line);
  const std::string shown = holds ? std::exchange(starter.last_words, line) : std::string(line);
  if (quiet || starter.turned_away || shown.empty() || log_.is_full()) return;
  const bool one_host = starter.end == starter.first + 1;
  log_.say(LogLevel::kInfo,
           fmt::format("[{}] {}", one_host ? cluster_.hosts[starter.first] : "srun", shown));
}

std::optional<Failure> Starters::update(const std::vector<bool>& joined, double now, bool ending) {
  if (!ending) start_next(joined, now);
  std::optional<Failure> failure;
  for (Starter& starter : starters_) {
    if (!starter.process) continue;
    const std::vector<Child::Output> outputs = starter.process->update();
    const std::optional<int> status = starter.process->status();
    const Words names = absent(starter, joined);
    const bool holds = starter.end == starter.first + 1 && !names.empty();
    // Once the agent has joined, a line that was held back explains no failure.
    if (!holds) hear(starter, std::exchange(starter.last_words, ""), holds, ending);
    for (const Child::Output& output : outputs) hear(starter, trim(output.text), holds, ending);
    if (!status || names.empty() || failure) continue;
    if (starter.turned_away && exit_code_of(*status) == kSshFailed && starter.tries < kLoginTries) {
      starter.process.reset();
      starter.next_try = now + seconds_before_login(starter.first, starter.tries);
      continue;
    }
    const std::string reason =
        starter.last_words.empty()
            ? fmt::format("the command exited with {}", exit_code_of(*status))
            : replace_all(starter.last_words, "error: ", "");
    failure = {Failure::Kind::kRun,
               fmt::format("cannot start Squall on {}: {}", join(names, ", "), reason)};
  }
  return failure;
}

void Starters::shield_tasks() const {
  if (cluster_.kind != Cluster::Kind::kSlurm) return;
  for (const Starter& starter : starters_) {
    // Only srun itself is stopped, since the launcher's death would not continue its helper.
    if (starter.process && !starter.process->status() && !starter.process->stopped())
      kill(starter.process->pid(), SIGSTOP);
  }
}

void Starters::release() const {
  for (const Starter& starter : starters_) {
    if (starter.process) starter.process->signal(SIGCONT);
  }
}

void Starters::end_absent(const std::vector<bool>& joined) {
  for (const Starter& starter : starters_) {
    if (starter.process && !absent(starter, joined).empty()) starter.process->signal(SIGTERM);
  }
}

}  // namespace squall
