#pragma once

#include "construct/assemble/whole_graph.h"

namespace squall {

/// Gives a graph of one node type and one relation the names _N and _N,_E,_N.
void rename_if_homogeneous(WholeGraph& graph);

/// gconstruct calls the reverse of `rel` `rel-rev`, and GraphStorm's built-in data sets `rev-rel`.
enum class ReverseStyle : uint8_t { kSuffix, kPrefix };
std::string reverse_name(const std::string& relation, ReverseStyle style);

/// Adds a reverse, with no columns or splits, for each relation that has none. With `kSuffix`, a
/// homogeneous graph keeps its one relation instead, and gets the reversed edges in that.
void add_reverse_edges(WholeGraph& graph, ReverseStyle style = ReverseStyle::kSuffix);

/// For a graph whose reverses were stored like any other edges: finds the relations, or the half of
/// a homogeneous one, that only repeat others turned round.
void recognise_reverses(Workspace& workspace, WholeGraph& graph);

/// Keeps the edges, and their columns and splits, for which `kept` holds a true `bool`.
void keep_edges(Workspace& workspace, const Spool& kept, EdgeTable& edges);

/// Stores the column as labels of this role. `where` starts an error.
void make_labels(Workspace& workspace, ColumnData& column, ColumnRole role, std::string_view where);

}  // namespace squall
