#pragma once

#include <string>
#include <vector>

#include "base/random.h"
#include "construct/partition/flat_graph.h"

namespace squall {

enum class PartMethod : uint8_t { kAuto, kMetis, kStream, kRandom };
std::vector<std::string> part_method_names();

/// Settles `kAuto`: METIS if the graph fits it, and otherwise streaming. Rejects `kMetis` for a
/// graph that does not fit.
PartMethod choose_method(PartMethod asked, int64_t nodes, int64_t edges, int64_t free_bytes);

/// Assigns each node to a partition, balancing each kind of load. The result does not depend on the
/// number of threads.
Parts divide(Workspace& workspace, FlatGraph graph, int num_parts, PartMethod method, Key key);

}  // namespace squall
