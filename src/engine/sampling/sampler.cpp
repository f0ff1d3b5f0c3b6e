// Samples the neighbourhood of a batch, one layer at a time, from the last layer back to the first.
// For each layer, a rank sends its destinations to the hosts that store their edges, and those
// hosts sample and send back the sources. Each source that is new gets the next local id of its
// type, and all the nodes known so far become the destinations of the layer before.
//
// Local ids are only ever appended, so the seeds come first and a node has one id in all layers.
// The draws are keyed by the layer, the relation and the destination's original id, and the answers
// are put in the order of the destinations before their sources are numbered. The blocks therefore
// do not depend on which rank sampled which destination.
#include "engine/sampling/sampler.h"

#include <numeric>

#include "engine/fetch/id_index.h"
#include "engine/fetch/route.h"

namespace squall {
namespace {

void put_edge_features(const Graph& graph, int relation, const Destinations& dests,
                       const Neighbours& found, const std::vector<int>& columns, Message& message) {
  const int64_t width = feature_width(graph.schema().relations[relation], columns);
  float* out = message.add<float>(found.rows.size() * width).data();
  Buffer<OriginalId> ids;
  for (size_t i = 0; i < found.dests.size(); ++i) {
    const EdgePart& edges =
        graph.partitions()[dests.places[found.dests[i]].partition].edges[relation];
    for (int64_t left = found.counts[i]; left > 0; --left, out += width) {
      const int64_t row = found.rows[ids.size()];
      read_floats(edges, columns, row, out);
      ids.push_back(OriginalId{edges.original[row]});
    }
  }
  message.put(ids);
}

/// Samples one layer for the destinations that a rank asked about. The message holds their original
/// ids for each node type, and then the sampled edges of each relation.
Message answer(const Graph& graph, const NodeSet& asked, int layer, const SampleQuery& query) {
  const Schema& schema = graph.schema();
  Message message;
  std::vector<Destinations> dests;
  // A type that many relations enter has an index of the relations in which each node has edges.
  // For such a type, `listed` has each relation's destinations, so that the others are never
  // visited. For any other type, every relation tries `all` the destinations.
  std::vector<Buffer<LocalId>> listed(schema.num_relations()), all(schema.num_node_types());
  for (int type = 0; type < schema.num_node_types(); ++type) {
    message.put(dests.emplace_back(graph, type, asked[type]).originals);
    if (!graph.indexes_relations(type)) {
      all[type].resize(asked[type].size());
      std::iota(all[type].begin(), all[type].end(), 0);
      continue;
    }
    for (LocalId i = 0; i < std::ssize(asked[type]); ++i) {
      for (const int relation : graph.relations_into(type, asked[type][i]))
        listed[relation].push_back(i);
    }
  }
  for (int relation = 0; relation < schema.num_relations(); ++relation) {
    const int type = schema.relations[relation].dest_type;
    const Neighbours found = sample_neighbours(
        graph, dests[type], graph.indexes_relations(type) ? listed[relation] : all[type],
        {relation, query.fanouts[layer][relation], query.key.with(layer).with(relation),
         query.hidden, query.excluded});
    message.put(found.dests);
    message.put_narrow(found.counts);
    message.put_narrow(found.sources);
    const std::vector<int>& columns = query.edge_columns[relation];
    if (!columns.empty()) put_edge_features(graph, relation, dests[type], found, columns, message);
  }
  return message;
}

/// Does what `assemble` does, for a relation without edge features when this rank answered for all
/// its own destinations. The one answer is then in order already, and needs no merging.
void assemble_own(Message& answer, NodeIndex& index, Block& block) {
  const auto dests = answer.take<LocalId>();
  const auto counts = answer.take_narrow<int64_t>();
  Segments& segments = block.relations.emplace_back();
  segments.rows.assign(dests.begin(), dests.end());
  segments.offsets.resize(counts.size() + 1);
  std::inclusive_scan(counts.begin(), counts.end(), segments.offsets.begin() + 1);
  segments.sources = index.add(answer.take_narrow<GlobalId>());
  block.edge_features.emplace_back();
  block.edge_ids.emplace_back();
}

/// Takes the next relation from every rank's answer, merges the edges into the order of their
/// destinations, and gives their sources local ids. Each edge has `width` feature values.
void assemble(const Route& route, int dest_type, int64_t width, std::vector<Message>& answers,
              NodeIndex& index, Block& block) {
  struct Run {
    LocalId place, rank;
    int64_t first, count;
  };
  struct Edges {
    Buffer<GlobalId> sources;
    std::span<float> features;
    std::span<OriginalId> ids;
  };
  Buffer<Run> runs;
  std::vector<Edges> sent;
  for (LocalId rank = 0; rank < std::ssize(answers); ++rank) {
    Message& answer = answers[rank];
    const auto dests = answer.take<LocalId>();
    const auto counts = answer.take_narrow<int64_t>();
    sent.push_back({answer.take_narrow<GlobalId>()});
    if (width > 0) sent.back().features = answer.take<float>();
    if (width > 0) sent.back().ids = answer.take<OriginalId>();
    for (int64_t i = 0, first = 0; i < std::ssize(dests); first += counts[i++]) {
      runs.push_back({route.places[rank][dest_type][dests[i]], rank, first, counts[i]});
    }
    std::ranges::inplace_merge(runs, runs.end() - std::ssize(dests), {}, &Run::place);
  }
  Segments& segments = block.relations.emplace_back();
  for (const Run& run : runs) {
    segments.rows.push_back(run.place);
    segments.offsets.push_back(segments.offsets.back() + run.count);
  }
  Buffer<GlobalId> sources(segments.offsets.back());
  const Matrix& features = block.edge_features.emplace_back(
      width > 0 ? Matrix::allocate(std::ssize(sources), width) : Matrix());
  Buffer<OriginalId>& ids = block.edge_ids.emplace_back(features.rows);
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto& [place, rank, first, count] = runs[i];
    std::copy_n(&sent[rank].sources[first], count, &sources[segments.offsets[i]]);
    if (width == 0) continue;
    std::copy_n(&sent[rank].features[first * width], count * width,
                features.row(segments.offsets[i]));
    std::copy_n(&sent[rank].ids[first], count, &ids[segments.offsets[i]]);
  }
  segments.sources = index.add(sources);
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
  std::vector<NodeIndex> indices;
  for (size_t type = 0; type < seeds.size(); ++type)
    indices.emplace_back(schema.node_types[type].count()).add(seeds[type]);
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
    for (int r = 0; r < schema.num_relations(); ++r) {
      const Relation& relation = schema.relations[r];
      if (route.holder == Holder::kSelf && query.edge_columns[r].empty()) {
        assemble_own(answers[group.rank()], indices[relation.source_type], block);
        continue;
      }
      assemble(route, relation.dest_type, feature_width(relation, query.edge_columns[r]), answers,
               indices[relation.source_type], block);
    }
    for (size_t type = 0; type < seeds.size(); ++type) sample.inputs[type] = indices[type].ids();
  }
  return sample;
}

}  // namespace squall
