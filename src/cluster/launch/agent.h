// An agent runs on each host, inside any container. It starts that host's ranks, passes on their
// output and their ends, and kills them when its connection to the launcher ends for any reason.
//
//   to the launcher: hello, then ready, port, output, failure, done, signal and beat
//   to the agent:    welcome, then listen, start, signal and bye
#pragma once

#include <string>
#include <vector>

namespace squall {

inline constexpr const char* kAgentCommand = "__agent";

/// The launcher gives agents this in place of an exit status when the job is to start again.
inline constexpr int kAgainStatus = 75;

struct AgentSetup {
  std::string launcher_host;
  std::vector<int> ports;
  std::string token;
  /// How long to keep trying to connect, since the launcher may not be listening yet.
  int patience_seconds = 0;
  int index = 0;

  /// The arguments that start an agent, but for its index. That comes last, so that a scheduler can
  /// add it.
  std::vector<std::string> arguments_without_index() const;
  static AgentSetup parse(const std::vector<std::string>& arguments);
};

/// Runs an agent until the launcher dismisses it, and returns the status that the launcher gave.
int run_agent(const AgentSetup& setup);

}  // namespace squall
