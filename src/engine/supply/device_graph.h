#pragma once

#include <ATen/core/Tensor.h>

#include "engine/device/device.h"
#include "engine/fetch/features.h"
#include "engine/sampling/edge_filter.h"

namespace squall {

/// The edges of a graph that one host holds whole, on a device, with 32-bit ids.
struct DeviceGraph {
  /// `columns` are the relations' input features.
  DeviceGraph(const Device& device, const Graph& graph, const HiddenEdges& hidden,
              const FeatureColumns& columns);

  struct Edges {
    /// As `simt::Adjacency` takes them.
    at::Tensor offsets, sources, hidden;
    /// Only for a relation with input features: those, and each edge's original id.
    at::Tensor features, originals;
    int64_t greatest_degree = 0, nodes_with_edges = 0;
  };

  std::vector<Edges> relations;
  /// By node type, each node's original id.
  std::vector<at::Tensor> originals;
};

/// Why a device cannot sample this graph well, if it cannot. Every rank of the host finds the same.
std::optional<std::string> find_obstacle_to_sampling(const Graph& graph, const HiddenEdges& hidden,
                                                     const FeatureColumns& columns);

}  // namespace squall
