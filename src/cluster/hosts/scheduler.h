// What Slurm, mpirun and torchrun say through the environment.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace squall {

/// Empty if the variable is not set.
std::string variable(const char* name);

/// This process as one of several that another program started.
struct TaskPlace {
  int index = 0;
  int count = 1;
  /// Where task 0 runs: loopback if all tasks are on one machine.
  std::string first_host;
  /// The same for all of these tasks, and for no others.
  std::string token;

  /// Task 0 listens on the first of these that is free.
  std::vector<int> ports() const;
};

std::optional<TaskPlace> read_task_place();

/// The nodes that an sbatch script or a salloc shell may start tasks on.
struct Allocation {
  std::vector<std::string> hosts;
  /// The least number that was asked for on a node.
  int tasks_per_host = 1;
};

std::optional<Allocation> read_allocation();

}  // namespace squall
