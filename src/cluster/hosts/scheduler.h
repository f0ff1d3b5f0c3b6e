// What Slurm, mpirun and torchrun say through the environment.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace squall {

/// Returns the value of an environment variable, or empty text if it is not set.
std::string variable(const char* name);

/// The place of this process among the tasks that srun, mpirun or torchrun started.
struct TaskPlace {
  int index = 0;
  int count = 1;
  /// Where task 0 runs: loopback if all tasks are on one machine.
  std::string first_host;
  /// A value that all the tasks of this job share, and that no other job has.
  std::string token;

  /// The ports on which task 0 may listen, derived from the token. It takes the first that is free.
  std::vector<int> ports() const;
};

std::optional<TaskPlace> read_task_place();

/// The nodes that an sbatch script or a salloc shell may start tasks on.
struct Allocation {
  std::vector<std::string> hosts;
  /// The smallest number of tasks that was asked for on any of the nodes.
  int tasks_per_host = 1;
};

std::optional<Allocation> read_allocation();

}  // namespace squall
