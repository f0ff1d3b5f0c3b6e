#pragma once

#include <functional>

#include "cluster/launch/cluster.h"

namespace squall {

/// Checks all hosts at once, and prints a table and a remedy for each fault. Returns the number of
/// faults. `files_of` gives what a host must have.
int examine_cluster(const Cluster& cluster, const std::function<Words(int host)>& files_of);

}  // namespace squall
