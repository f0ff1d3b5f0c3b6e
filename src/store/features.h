#pragma once

#include <vector>

#include "store/route.h"

namespace squall {

/// By node type: the columns that are joined into its input, if any.
using FeatureColumns = std::vector<std::vector<int>>;

int64_t feature_width(const NodeType& type, const std::vector<int>& columns);

/// Collective. By type, each node's features as floats; nothing for a type without features.
std::vector<RowView> fetch_features(const Graph& graph, Group& group, const FeatureColumns& columns,
                                    const NodeSet& nodes);

/// Reads in the features and edges of this host, if they fit in memory.
void prefault_graph(const Graph& graph, const FeatureColumns& columns);

}  // namespace squall
