// Each function gives the training, validation and test splits, which do not overlap.
#pragma once

#include "base/random.h"
#include "construct/spec.h"
#include "construct/whole_graph.h"

namespace squall {

/// Takes each share of the `count` rows, rounded down. With `labels`, only rows that have one.
std::vector<SplitData> random_splits(const LabelSpec& spec, int64_t count, const ColumnData* labels,
                                     Key key);

/// Splits that files list by raw id. Where they overlap, the earlier split wins.
std::vector<SplitData> listed_node_splits(const LabelSpec& spec, const CustomSplit& custom,
                                          const NodeTable& nodes);

/// A listed pair takes in every edge between those nodes. `skip_unknown` passes over other pairs.
std::vector<SplitData> listed_edge_splits(const LabelSpec& spec, const CustomSplit& custom,
                                          const EdgeTable& edges, std::span<const NodeTable> nodes,
                                          bool skip_unknown);

}  // namespace squall
