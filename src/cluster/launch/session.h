#pragma once

#include <functional>

#include "cluster/hosts/channel.h"
#include "cluster/hosts/network.h"
#include "cluster/launch/cluster.h"
#include "cluster/launch/failure.h"
#include "cluster/launch/merged_log.h"
#include "cluster/launch/placement.h"

namespace squall {

/// What each rank runs.
struct RankProgram {
  /// Whether the program is Squall itself, in which case `command` gives only the arguments.
  bool ours = true;
  /// Whether the program saves its work on SIGTERM or SIGUSR1, and so must be given time.
  bool saves_on_signal = false;
  std::function<Words(const RankPlace&)> command;
  /// What Squall's own rank finds in its standard input.
  std::function<Words(const RankPlace&)> input;
};

/// What stays the same over a launch's attempts.
struct Launch {
  const Cluster& cluster;
  const RankProgram& program;
  Listener listener;
  /// Identifies this launch. It is no secret.
  std::string id;
  MergedLog log;
  /// The secrets of those who may call as agents.
  Keyring keyring;
};

/// One attempt: starts the agents, has them start the ranks, and watches until all have ended or
/// one has failed. Nothing of the attempt is left afterwards. Gives the first cause of a failure.
std::optional<Failure> run_session(Launch& launch, int attempt);

/// Whether another attempt follows this failure.
bool will_restart(const Cluster& cluster, const Failure& failure, int attempt);

}  // namespace squall
