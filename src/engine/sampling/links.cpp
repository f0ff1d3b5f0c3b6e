#include "engine/sampling/links.h"

#include "engine/fetch/directory.h"
#include "engine/fetch/id_index.h"

namespace squall {

void Negatives::draw(Key key, int64_t nodes, int64_t count) {
  for (int64_t i = 0; i < count; ++i) pool.push_back(OriginalId{key.below(nodes, i)});
}

namespace {

Links shape_of(const Schema& schema, const LinkQuery& query) {
  const Relation& relation = schema.relations[query.relation];
  Links links{relation.source_type, relation.dest_type, query.replace_source,
              query.count + std::max<int64_t>(1, std::ssize(query.rivals))};
  if (query.replace_source) std::swap(links.anchor_type, links.candidate_type);
  return links;
}

void add_query(const LinkQuery& query, std::span<const GlobalId> drawn,
               std::vector<NodeIndex>& indices, Links& links) {
  Buffer<GlobalId> anchors, others;
  for (const EdgeEnds& ends : query.edges) {
    anchors.push_back(query.replace_source ? ends.dest : ends.source);
    others.push_back(query.replace_source ? ends.source : ends.dest);
  }
  std::ranges::copy(indices[links.anchor_type].add(anchors), std::back_inserter(links.anchors));
  NodeIndex& index = indices[links.candidate_type];
  const Buffer<LocalId> truths = index.add(others), pool = index.add(drawn),
                        rivals = index.add(query.rivals);
  if (links.candidates.empty()) links.candidates.reserve(truths.size() * links.width);
  for (int64_t i = 0; i < std::ssize(truths); ++i) {
    links.relations.push_back(query.relation);
    links.weights.push_back(query.weights.empty() ? 1 : query.weights[i]);
    links.candidates.push_back(truths[i]);
    for (int64_t done = 0; done < query.count;) {
      const int64_t first = (query.negatives.offset + i * query.negatives.stride + done) %
                            std::ssize(pool),
                    run = std::min(query.count - done, std::ssize(pool) - first);
      links.candidates.insert(links.candidates.end(), pool.begin() + first,
                              pool.begin() + first + run);
      done += run;
    }
    for (int64_t j = 0; j < std::ssize(rivals); ++j) {
      if (j != query.first_rival + i) links.candidates.push_back(rivals[j]);
    }
  }
}

}  // namespace

LinkBatch make_links(const Graph& graph, Group& group, std::span<const LinkQuery> queries) {
  const Schema& schema = graph.schema();
  std::vector<Buffer<OriginalId>> pools(schema.num_node_types());
  for (const LinkQuery& query : queries) {
    std::ranges::copy(query.negatives.pool,
                      std::back_inserter(pools[shape_of(schema, query).candidate_type]));
  }
  const NodeSet pooled = find_global_ids(graph, group, pools);

  LinkBatch batch;
  std::vector<std::span<const GlobalId>> unused(pooled.begin(), pooled.end());
  std::vector<NodeIndex> indices(schema.num_node_types());
  const auto key_of = [](const Links& links) {
    return std::tuple(links.anchor_type, links.candidate_type, links.replace_source, links.width);
  };
  for (const LinkQuery& query : queries) {
    Links shape = shape_of(schema, query);
    const auto found = std::ranges::find(batch.links, key_of(shape), key_of);
    Links& links = found == batch.links.end() ? batch.links.emplace_back(std::move(shape)) : *found;
    std::span<const GlobalId>& rest = unused[links.candidate_type];
    add_query(query, rest.first(query.negatives.pool.size()), indices, links);
    rest = rest.subspan(query.negatives.pool.size());
  }
  for (NodeIndex& index : indices) batch.nodes.push_back(std::move(index).release());
  return batch;
}

Buffer<OriginalId> stored_negatives(const StoredArray& column, int64_t row) {
  Buffer<OriginalId> ids;
  for (int64_t i = 0; i < column.width; ++i) {
    const auto id = column.at<int64_t>(row * column.width + i);
    if (id >= 0) ids.push_back(OriginalId{id});
  }
  return ids;
}

}  // namespace squall
