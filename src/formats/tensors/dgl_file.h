// The two kinds of .dgl file in a DGL partition folder.
#pragma once

#include <filesystem>

#include "formats/tensors/saved_array.h"

namespace squall {

/// Reads a file that dgl.data.utils.save_tensors wrote.
std::vector<SavedArray> read_dgl_arrays(const std::filesystem::path& file);

/// One partition's graph, in its own numbering.
struct DglGraph {
  using VisitEdge = std::function<void(int64_t edge, int64_t source, int64_t dest)>;

  int64_t nodes = 0, edges = 0;
  /// The arrays of `node_data` have a row for each node, and those of `edge_data` one for each
  /// edge.
  std::vector<SavedArray> node_data, edge_data;
  /// Visits every edge, in no set order. The edge's number and its ends are checked to be in range.
  std::function<void(const VisitEdge&)> for_edges;
};

/// Reads a file that dgl.save_graphs wrote for a graph of one node type and one relation.
DglGraph read_dgl_graph(const std::filesystem::path& file);

}  // namespace squall
