// The stored graph with one request's nodes and edges on top. It stands for the graph that would be
// built if their rows were appended to the tables: a type's new nodes are numbered on from its
// count, in global and original ids alike, and new edges follow the stored ones into each node.
#pragma once

#include <unordered_map>

#include "engine/kernels/rows.h"
#include "formats/files/json.h"
#include "graph/graph.h"

namespace squall {

struct NewNodeRows {
  /// As they are spelled, and the place of each.
  std::vector<std::string> ids;
  std::unordered_map<std::string, int64_t> places;
  /// A row for each. Those that the model lacks for the type have no width.
  Matrix features, rows, encoded;
};

struct NewEdge {
  GlobalId dest, source;
  /// Whether it is the copy that joins a relation which holds both directions.
  bool is_copy;
  /// Its place among the edges that were sent for the relation.
  int64_t row;
};

struct NewEdgeRows {
  /// Sorted by destination, and then as a rebuilt graph would list them.
  std::vector<NewEdge> edges;
  /// For each edge that was sent: its raw features, and those that pass in messages.
  std::vector<const Json*> raw;
  Matrix features;
};

/// Whether construction added the relation's edges again, turned round, to the relation itself.
bool holds_both_ways(const Schema& schema, int relation);
/// Whether construction added the relation as the reverse of another.
bool is_added_reverse(const Schema& schema, int relation);

struct Overlay {
  /// Adds nothing yet.
  explicit Overlay(const Graph& graph);

  int64_t stored_count(int type) const { return graph->schema().node_types[type].count(); }
  bool is_new(int type, GlobalId node) const { return value(node) >= stored_count(type); }
  /// The place of a new node in its `NewNodeRows`.
  int64_t place_of(int type, GlobalId node) const { return value(node) - stored_count(type); }
  Buffer<GlobalId> new_nodes(int type) const;
  OriginalId original_id(int type, GlobalId node) const;

  std::span<const NewEdge> into(int relation, GlobalId dest) const;
  /// Whether the node is new, or a new edge enters it.
  bool touches(int type, GlobalId node) const;

  const Graph* graph;
  /// By node type, and by relation.
  std::vector<NewNodeRows> nodes;
  std::vector<NewEdgeRows> relations;
  /// By node type: the destinations of new edges, sorted.
  NodeSet entered;
  /// In GraphStorm's protocol no id means a stored node, and every edge that was sent is used.
  bool stands_alone = false;
};

}  // namespace squall
