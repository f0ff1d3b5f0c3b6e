#pragma once

#include "construct/assemble/assignment.h"
#include "graph/manifest.h"

namespace squall {

/// Rejects a bad name, a folder that cannot be written, and a file of that name that is not a
/// graph.
void check_destination(const std::filesystem::path& folder, const std::string& name);

/// Stores the graph as `folder/name.json`, replacing an earlier one only once it is whole. The
/// bytes do not depend on the workspace's memory.
Manifest write_graph(Workspace& workspace, WholeGraph graph, const Assignment& assignment,
                     const std::filesystem::path& folder, const std::string& name);

}  // namespace squall
