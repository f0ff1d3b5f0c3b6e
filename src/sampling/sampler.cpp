#include "sampling/sampler.h"

#include <numeric>

#include "store/id_index.h"
#include "store/route.h"

namespace squall {
namespace {

/// The original ids of each type, then the counts and sources of each relation.
Message answer(const Graph& graph, const NodeSet& asked, int layer, const SampleQuery& query) {
  const Schema& schema = graph.schema();
  Message message;
  std::vector<Destinations> dests;
  for (int type = 0; type < schema.num_node_types(); ++type) {
    message.put(dests.emplace_back(graph, type, asked[type]).originals);
  }
  for (int relation = 0; relation < schema.num_relations(); ++relation) {
    const Neighbours neighbours =
        sample_neighbours(graph, dests[schema.relations[relation].dest_type],
                          {relation, query.fanouts[layer][relation],
                           query.key.with(layer).with(relation), query.hidden, query.excluded});
    message.put(neighbours.counts);
    message.put(neighbours.sources);
  }
  return message;
}

/// Puts the next relation of the answers in destination order, and numbers its sources.
Segments assemble(const Route& route, int dest_type, std::vector<Message>& answers,
                  NodeIndex& index) {
  const Buffer<int64_t> counts = take_in_place_order<int64_t>(route, dest_type, answers);
  Segments segments;
  Buffer<int64_t> starts(counts.size());
  for (LocalId place = 0; place < std::ssize(counts); ++place) {
    starts[place] = segments.offsets.back();
    if (counts[place] == 0) continue;
    segments.rows.push_back(place);
    segments.offsets.push_back(starts[place] + counts[place]);
  }
  Buffer<GlobalId> sources(segments.offsets.back());
  for (size_t rank = 0; rank < answers.size(); ++rank) {
    const GlobalId* next = answers[rank].take<GlobalId>().data();
    for (const LocalId place : route.places[rank][dest_type]) {
      std::copy_n(next, counts[place], sources.data() + starts[place]);
      next += counts[place];
    }
  }
  segments.sources = index.add(sources);
  return segments;
}

}  // namespace

int64_t Block::num_dests() const {
  return std::transform_reduce(selves.begin(), selves.end(), int64_t{0}, std::plus(),
                               [](const Segments& self) { return self.size(); });
}

int64_t Block::num_edges() const {
  return std::transform_reduce(relations.begin(), relations.end(), int64_t{0}, std::plus(),
                               [](const Segments& edges) { return edges.offsets.back(); });
}

Sample sample_blocks(const Graph& graph, Group& group, const NodeSet& seeds,
                     const SampleQuery& query) {
  const Schema& schema = graph.schema();
  std::vector<NodeIndex> indices(seeds.size());
  for (size_t type = 0; type < seeds.size(); ++type) indices[type].add(seeds[type]);
  Sample sample{std::vector<Block>(query.end_layer - query.first_layer), seeds};

  for (int layer = query.end_layer - 1; layer >= query.first_layer; --layer) {
    const Route route = make_route(graph, group, sample.inputs, mapped_holder(graph));
    std::vector<Message> answers;
    for (const NodeSet& asked : route.asked) answers.push_back(answer(graph, asked, layer, query));
    answers = send_along(group, route, "neighbours", std::move(answers));

    Block& block = sample.blocks[layer - query.first_layer];
    for (int type = 0; type < schema.num_node_types(); ++type) {
      block.dests.push_back(take_in_place_order<OriginalId>(route, type, answers));
      block.selves.push_back(Segments::identity(route.counts[type]));
    }
    for (const Relation& relation : schema.relations) {
      block.relations.push_back(
          assemble(route, relation.dest_type, answers, indices[relation.source_type]));
    }
    for (size_t type = 0; type < seeds.size(); ++type) sample.inputs[type] = indices[type].ids();
  }
  return sample;
}

}  // namespace squall
