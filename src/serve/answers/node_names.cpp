#include "serve/answers/node_names.h"

#include "base/text.h"

namespace squall {

NodeNames::NodeNames(const Graph& graph) {
  // One rank owns all nodes, so a place in an index is a global id.
  for (int type = 0; type < graph.schema().num_node_types(); ++type)
    indices_.emplace_back(owned_raw_ids(graph, type));
}

GlobalId NodeNames::find(const Overlay& overlay, int type, const std::string& id,
                         Fault fault) const {
  const auto& places = overlay.nodes[type].places;
  if (const auto added = places.find(id); added != places.end())
    return GlobalId{overlay.stored_count(type) + added->second};
  const std::string& name = overlay.graph->schema().node_types[type].input_name;
  if (overlay.stands_alone)
    refuse(fault, "the graph that was sent has no {} node {}", quote(name), quote(id));
  if (const std::optional<int64_t> place = indices_[type].find(id)) return GlobalId{*place};
  refuse(fault, "the graph has no {} node {}. If it is new, send it under 'nodes'.", quote(name),
         quote(id));
}

Buffer<GlobalId> NodeNames::find_all(const Overlay& overlay, int type,
                                     std::span<const std::string> ids) const {
  Buffer<GlobalId> nodes;
  for (const std::string& id : ids) nodes.push_back(find(overlay, type, id));
  return nodes;
}

Reply NodeNames::spell(const Overlay& overlay, int type, GlobalId node) const {
  const RawIds& ids = indices_[type].ids();
  if (!overlay.is_new(type, node))
    return ids.is_text ? Reply(ids.texts[value(node)]) : Reply(ids.integers[value(node)]);
  const std::string& id = overlay.nodes[type].ids[overlay.place_of(type, node)];
  const std::optional<int64_t> number = ids.is_text ? std::nullopt : plain_integer(id);
  return number ? Reply(*number) : Reply(id);
}

int named_node_type(const Schema& schema, const std::string& name) {
  if (!name.empty()) return schema.node_type(name, "node_type");
  if (schema.num_node_types() == 1) return 0;
  reject("node_type is required, to choose one of {}",
         quote(join(names_of(schema.node_types), " ")));
}

int named_relation(const Schema& schema, const std::string& name) {
  if (!name.empty()) return schema.relation(name, "relation");
  std::vector<int> given;
  for (int r = 0; r < schema.num_relations(); ++r) {
    if (!is_added_reverse(schema, r)) given.push_back(r);
  }
  if (given.size() == 1) return given.front();
  reject("relation is required, to choose one of {}", quote(join(names_of(schema.relations), " ")));
}

}  // namespace squall
