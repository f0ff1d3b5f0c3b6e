// Between the caller's ids and arrays, and the engine's.
#pragma once

#include <algorithm>

#include "engine/kernels/rows.h"
#include "graph/graph.h"
#include "squall/values.h"

namespace squall::api {

Ids allocate_ids(int64_t rows, int64_t width = 1);

template <typename Id>
Ids to_ids(const Buffer<Id>& ids) {
  Ids result = allocate_ids(std::ssize(ids));
  std::ranges::transform(ids, result.data, [](Id id) { return static_cast<int64_t>(id); });
  return result;
}

inline Floats to_floats(const Matrix& matrix) {
  return {matrix.data, matrix.rows, matrix.width, matrix.owner};
}

/// These reject an id that no node of the type has.
void check_node(const NodeType& type, int64_t node);
void check_nodes(const NodeType& type, Nodes nodes);

/// The caller's nodes of one type, without repeats.
struct Distinct {
  Distinct(const squall::Graph& graph, int type, Nodes given);

  /// From a row for each distinct node, one for each of the caller's.
  Floats spread(const RowView& rows) const;

  NodeSet nodes;
  /// For each of the caller's, its place in `nodes`.
  Buffer<LocalId> places;
};

/// A feature or a label.
int find_readable(const ItemType& type, const std::string& name, std::string_view asked_by);

void require_split(const ItemType& type, const std::string& split);

/// Marks missing classes as the caller expects them.
void show_missing_classes(const ColumnInfo& column, const Floats& values);

}  // namespace squall::api
