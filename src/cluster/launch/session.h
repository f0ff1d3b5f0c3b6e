#pragma once

#include <functional>

#include "cluster/launch/cluster.h"
#include "cluster/launch/failure.h"
#include "cluster/hosts/network.h"
#include "cluster/launch/placement.h"

namespace squall {

/// What each rank runs.
struct Program {
  /// Squall itself, for which `command` gives only the arguments.
  bool ours = true;
  /// It should be given time when SIGTERM or SIGUSR1 comes.
  bool saves_on_signal = false;
  std::function<Words(const RankPlace&)> command;
};

/// What stays the same over a launch's attempts.
struct Launch {
  const Cluster& cluster;
  const Program& program;
  Listener listener;
  /// What agents must know.
  std::string token;
  /// Drawn anew for each launch, which the token of a scheduler's tasks may not be.
  std::string id;
};

/// One attempt: starts the agents, has them start the ranks, and watches until all have ended or
/// one has failed. Nothing of the attempt is left afterwards. Gives the first cause of a failure.
std::optional<Failure> run_session(const Launch& launch, int attempt);

/// Whether another attempt follows this failure.
bool will_restart(const Cluster& cluster, const Failure& failure, int attempt);

}  // namespace squall
