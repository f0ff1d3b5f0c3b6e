// The memory and the disk that work on a whole graph may use.
#pragma once

#include "construct/assemble/whole_graph.h"
#include "graph/manifest.h"

namespace squall {

struct ResourceOptions {
  /// The limit in bytes. By default it is half of what the machine or the cgroup has.
  std::optional<int64_t> memory_limit;
  /// The folder for scratch files. By default they go on the output folder's disk.
  std::filesystem::path scratch_path;
};

/// Opens a workspace within the limits. Part of the memory is left out of it, for the program
/// itself and for reading files.
Workspace open_workspace(const ResourceOptions& options, const std::filesystem::path& output);

struct GraphSize {
  double nodes = 0;
  /// `input_edges` leaves out the reversed copies that construction adds, and `edges` counts them.
  double input_edges = 0, edges = 0;
  double largest_relation = 0;
  double column_bytes = 0;

  void add_relation(double input_count, double count);
};

GraphSize size_of_graph(const WholeGraph& graph);
GraphSize size_of_graph(const Manifest& manifest);

/// Whether the graph has already been read into the workspace, and so has its scratch files.
enum class Staged : bool { kNo, kYes };

/// Rejects a job whose scratch files and output would not fit on their disks.
void require_disk_space(const Workspace& workspace, const std::filesystem::path& output,
                        const GraphSize& size, Staged staged);

}  // namespace squall
