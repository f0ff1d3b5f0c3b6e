#include "serve/answers/overlay.h"

namespace squall {

bool holds_both_ways(const Schema& schema, int relation) {
  const Relation& info = schema.relations[relation];
  return info.reverse == relation && info.count() == 2 * info.input_count;
}

bool is_added_reverse(const Schema& schema, int relation) {
  const Relation& info = schema.relations[relation];
  if (!info.reverse || info.reverse == relation || info.input_count > 0) return false;
  // If neither has edges, the added one is known by its longer name.
  return info.count() > 0 || info.name.size() > schema.relations[*info.reverse].name.size();
}

Overlay::Overlay(const Graph& graph)
    : graph(&graph),
      nodes(graph.schema().num_node_types()),
      relations(graph.schema().num_relations()),
      entered(graph.no_nodes()) {}

Buffer<GlobalId> Overlay::new_nodes(int type) const {
  Buffer<GlobalId> all;
  while (all.size() < nodes[type].ids.size())
    all.push_back(GlobalId{stored_count(type) + std::ssize(all)});
  return all;
}

OriginalId Overlay::original_id(int type, GlobalId node) const {
  return is_new(type, node) ? OriginalId{value(node)} : graph->original_id(type, node);
}

std::span<const NewEdge> Overlay::into(int relation, GlobalId dest) const {
  return std::ranges::equal_range(relations[relation].edges, dest, {}, &NewEdge::dest);
}

bool Overlay::touches(int type, GlobalId node) const {
  return is_new(type, node) || std::ranges::binary_search(entered[type], node);
}

}  // namespace squall
