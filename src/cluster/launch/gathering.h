// How the processes of a user's own program find one another, with no launcher of ours to ask. Each
// tells task 0 where it runs, and hears the same of all the others.
#pragma once

#include "cluster/launch/placement.h"
#include "formats/files/files.h"

namespace squall {

struct Gathering {
  /// This process's place in the job. The `port` in it is free for the program's own use.
  RankPlace place;
  /// The port of Squall's own rendezvous. On rank 0, `store` already listens there.
  int store_port = 0;
  Descriptor store;
};

/// Collective among the tasks of `squall launch`, srun, mpirun or torchrun. A process that is no
/// such task is a job of its own. One that gets a MIG slice has CUDA_VISIBLE_DEVICES set to it.
Gathering gather_tasks(int seconds);

}  // namespace squall
