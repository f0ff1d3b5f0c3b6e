#pragma once

#include <vector>

#include "engine/fetch/row_exchange.h"

namespace squall {

/// By node type, or by relation: the columns that are joined into its input, if any.
using FeatureColumns = std::vector<std::vector<int>>;

int64_t feature_width(const ItemType& type, const std::vector<int>& columns);

/// One item's values in these columns, end to end.
void read_floats(const ItemPart& items, const std::vector<int>& columns, int64_t row, float* out);

/// For nodes of this host.
RowView read_features(const Graph& graph, int type, const std::vector<int>& columns,
                      std::span<const GlobalId> nodes);

/// Collective. By type, each node's features as floats, then each bag's; nothing for a type
/// without features.
std::vector<RowView> fetch_features(const Graph& graph, Group& group, const FeatureColumns& columns,
                                    const NodeSet& nodes, std::span<const Bags> bags = {});

/// Reads in the features and edges of this host, if they fit in memory.
void prefault_graph(const Graph& graph, const FeatureColumns& columns);

}  // namespace squall
