#include "sampling/links.h"

#include "store/directory.h"
#include "store/id_index.h"

namespace squall {

void Negatives::draw(Key key, int64_t nodes, int64_t count) {
  for (int64_t i = 0; i < count; ++i) pool.push_back(OriginalId{key.below(nodes, i)});
}

LinkBatch make_links(const Graph& graph, Group& group, std::span<const LinkQuery> queries,
                     int64_t negatives) {
  const Schema& schema = graph.schema();
  LinkBatch batch;
  std::vector<Buffer<OriginalId>> pools(schema.num_node_types());
  for (const LinkQuery& query : queries) {
    const Relation& relation = schema.relations[query.relation];
    Links& links =
        batch.links.emplace_back(query.relation, relation.source_type, relation.dest_type);
    if (query.replace_source) std::swap(links.anchor_type, links.candidate_type);
    std::ranges::copy(query.negatives.pool, std::back_inserter(pools[links.candidate_type]));
  }
  const NodeSet pooled = find_global_ids(graph, group, pools);

  std::vector<std::span<const GlobalId>> unused(pooled.begin(), pooled.end());
  std::vector<NodeIndex> indices(schema.num_node_types());
  for (size_t q = 0; q < queries.size(); ++q) {
    const auto& [relation, replace_source, edges, drawn] = queries[q];
    Links& links = batch.links[q];
    Buffer<GlobalId> anchors, others;
    for (const EdgeEnds& ends : edges) {
      anchors.push_back(replace_source ? ends.dest : ends.source);
      others.push_back(replace_source ? ends.source : ends.dest);
    }
    NodeIndex& index = indices[links.candidate_type];
    std::span<const GlobalId>& rest = unused[links.candidate_type];
    links.anchors = indices[links.anchor_type].add(anchors);
    const Buffer<LocalId> truths = index.add(others);
    const Buffer<LocalId> pool = index.add(rest.first(drawn.pool.size()));
    rest = rest.subspan(pool.size());

    links.width = negatives + 1;
    links.candidates.reserve(edges.size() * links.width);
    for (size_t i = 0; i < edges.size(); ++i) {
      links.candidates.push_back(truths[i]);
      for (int64_t j = 0; j < negatives; ++j) {
        links.candidates.push_back(pool[(drawn.offset + i * drawn.stride + j) % pool.size()]);
      }
    }
  }
  for (NodeIndex& index : indices) batch.nodes.push_back(std::move(index).release());
  return batch;
}

}  // namespace squall
