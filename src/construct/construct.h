#pragma once

#include <filesystem>
#include <string>

#include "construct/partitioner.h"
#include "construct/read_graph.h"
#include "graph/manifest.h"

namespace squall {

struct ConstructOptions {
  std::filesystem::path conf_file;
  std::filesystem::path output_dir;
  std::string graph_name;
  int64_t num_parts = 1;
  PartMethod part_method = PartMethod::kMetis;
  bool add_reverse_edges = false;
  ReadOptions reading;
};

/// Turns tables into the partitioned graph `output_dir/graph_name.json`.
Manifest construct_graph(const ConstructOptions& options);

}  // namespace squall
