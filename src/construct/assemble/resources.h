// The memory and the disk that work on a whole graph may use.
#pragma once

#include "graph/manifest.h"
#include "construct/assemble/whole_graph.h"

namespace squall {

struct ResourceOptions {
  /// By default, half of what the machine or the cgroup has.
  std::optional<int64_t> memory_limit;
  /// By default, the output folder's disk.
  std::filesystem::path scratch_path;
};

/// It leaves part of the limit for the program itself and for reading files.
Workspace open_workspace(const ResourceOptions& options, const std::filesystem::path& output);

struct GraphSize {
  double nodes = 0;
  /// Without, and with, the reversed copies.
  double input_edges = 0, edges = 0;
  double largest_relation = 0;
  double column_bytes = 0;

  void add_relation(double input_count, double count);
};

GraphSize size_of_graph(const WholeGraph& graph);
GraphSize size_of_graph(const Manifest& manifest);

/// Whether the graph has yet to be read into the workspace.
enum class Staged : bool { kNo, kYes };

/// Rejects a job whose scratch files and output would not fit on their disks.
void require_disk_space(const Workspace& workspace, const std::filesystem::path& output,
                        const GraphSize& size, Staged staged);

}  // namespace squall
