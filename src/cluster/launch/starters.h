#pragma once

#include <list>

#include "cluster/launch/agent.h"
#include "cluster/launch/child.h"
#include "cluster/launch/cluster.h"
#include "cluster/launch/failure.h"

namespace squall {

/// The processes through which the launcher starts agents: ssh, srun, a wrapper, or the agents
/// themselves. In the methods, `joined` tells for each agent whether it has reported to the
/// launcher.
class Starters {
 public:
  Starters(const Cluster& cluster, const AgentSetup& setup);

  void add_descriptors(std::vector<int>& descriptors) const;
  bool running() const;

  /// Logs what the starters print, unless `quiet`. Returns a failure if a starter has ended before
  /// its agent joined.
  std::optional<Failure> update(const std::vector<bool>& joined, bool quiet);

  /// Ends each starter with an agent that has not joined, since the launcher cannot tell that agent
  /// to leave.
  void end_absent(const std::vector<bool>& joined);

 private:
  struct Starter {
    Starter(const Words& command, int first, int end)
        : process({.command = command, .orphan_signal = SIGTERM}), first(first), end(end) {}
    Child process;
    /// This starter starts the agents [first, end).
    int first, end;
    std::string last_words;
  };
  Words absent(const Starter& starter, const std::vector<bool>& joined) const;

  const Cluster& cluster_;
  std::list<Starter> starters_;
};

}  // namespace squall
