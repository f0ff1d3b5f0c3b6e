#pragma once

#include <functional>

#include "cluster/hosts/network.h"
#include "cluster/launch/cluster.h"
#include "cluster/launch/failure.h"
#include "cluster/launch/placement.h"

namespace squall {

/// What each rank runs.
struct Program {
  /// Whether the program is Squall itself, in which case `command` gives only the arguments.
  bool ours = true;
  /// Whether the program saves its work on SIGTERM or SIGUSR1, and so must be given time.
  bool saves_on_signal = false;
  std::function<Words(const RankPlace&)> command;
};

/// What stays the same over a launch's attempts.
struct Launch {
  const Cluster& cluster;
  const Program& program;
  Listener listener;
  /// The token that an agent must send before the launcher listens to it.
  std::string token;
  /// Identifies this launch. It is always drawn afresh, whereas a scheduler's tasks may have the
  /// same `token` in several launches.
  std::string id;
};

/// One attempt: starts the agents, has them start the ranks, and watches until all have ended or
/// one has failed. Nothing of the attempt is left afterwards. Gives the first cause of a failure.
std::optional<Failure> run_session(const Launch& launch, int attempt);

/// Whether another attempt follows this failure.
bool will_restart(const Cluster& cluster, const Failure& failure, int attempt);

}  // namespace squall
