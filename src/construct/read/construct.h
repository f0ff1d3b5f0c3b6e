#pragma once

#include <filesystem>
#include <string>

#include "config/device_choices.h"
#include "construct/assemble/assignment.h"
#include "construct/read/read_graph.h"

namespace squall {

/// How to divide a graph, and where to put it.
struct BuildOptions {
  std::filesystem::path output_dir;
  std::string graph_name;
  /// The number of partitions. By default it is 1, or as many as a given assignment uses.
  std::optional<int64_t> num_parts;
  PartMethod part_method = PartMethod::kAuto;
  std::filesystem::path assignment;
  bool add_reverse_edges = false;
  int64_t seed = 0;
  ResourceOptions resources;
};

/// Rejects what can be seen to be wrong before anything is read.
void check_build(const BuildOptions& options);

/// Divides and stores the graph as it is, and reports the balance and the cut. `records` has the
/// JSON files that go with the graph, by name.
Manifest build_graph(Workspace& workspace, WholeGraph graph, const BuildOptions& options,
                     const Json& records);

/// Stores and reports as `build_graph` does, for a graph whose nodes already have partitions.
Manifest store_graph(Workspace& workspace, WholeGraph graph, const Assignment& assignment,
                     const BuildOptions& options, const Json& records);

struct ConstructOptions {
  std::filesystem::path conf_file;
  BuildOptions build;
  /// The model whose transforms, classes and reverse edges the graph gets.
  std::optional<FittedDescription> fitted;
  bool skip_nonexist_edges = false;
  bool no_feature_validate = false;
  std::filesystem::path output_conf_file;
  DeviceChoice device = DeviceChoice::kAuto;
};

/// Turns tables into the partitioned graph `output_dir/graph_name.json`.
Manifest construct_graph(const ConstructOptions& options);

}  // namespace squall
