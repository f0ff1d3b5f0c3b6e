#pragma once

#include "construct/assemble/assignment.h"

namespace squall {

/// Rejects an assignment that lacks a file or a column which these node types need. Reads no rows.
void check_assignment(const std::filesystem::path& path, std::span<const std::string> types);

/// Reads what another partitioner wrote: a folder with TYPE.txt for each node type, one such file
/// for all types in the order of their names, or a table of `id`, `part` and perhaps `node_type`.
/// The text files have a partition on each line, for the nodes in input order.
Assignment read_assignment(Workspace& workspace, const std::filesystem::path& path,
                           std::optional<int64_t> num_parts, WholeGraph& graph);

}  // namespace squall
