#include "graph/summary.h"

namespace squall {
namespace {

template <typename Types>
int64_t count_in(const Types& types, int part) {
  int64_t count = 0;
  for (const ItemType& type : types) count += type.count_in(part);
  return count;
}

}  // namespace

Json summarise(const Manifest& manifest) {
  const Schema& schema = manifest.schema;
  Json json = {{"graph_name", manifest.name},
               {"num_parts", manifest.num_parts},
               {"part_method", manifest.part_method}};
  int64_t edges = 0;
  for (const NodeType& type : schema.node_types) json["num_nodes"][type.name] = type.count();
  for (const Relation& relation : schema.relations) {
    json["num_edges"][relation.name] = relation.count();
    edges += relation.count();
  }
  json["edge_cut"] =
      static_cast<double>(manifest.cut_edges) / static_cast<double>(std::max<int64_t>(edges, 1));
  for (int part = 0; part < manifest.num_parts; ++part) {
    json["parts"].push_back({{"nodes", count_in(schema.node_types, part)},
                             {"edges", count_in(schema.relations, part)},
                             {"train", manifest.train_items[part]}});
  }
  return json;
}

}  // namespace squall
