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

#include "base/parallel.h"
#include "engine/fetch/id_index.h"
#include "engine/fetch/route.h"
#include "graph/host_array.h"

namespace squall {
namespace {

/// The destinations that one rank asks about, for one sample.
struct Question {
  const NodeSet& asked;
  const SampleQuery& query;
};

/// Adds the features and the original id of each sampled edge to its draw's message.
void put_edge_features(const Graph& graph, std::span<const NeighbourDraw> draws,
                       std::span<const Neighbours> found, const std::vector<int>& columns,
                       std::vector<Message>& messages) {
  const int relation = draws.front().query.relation;
  const Relation& info = graph.schema().relations[relation];
  const HostArray originals(graph.partitions(),
                            [&](const Partition& part) { return part.edges[relation].original; });
  Buffer<int64_t> rows;
  for (size_t i = 0; i < draws.size(); ++i)
    add_host_rows(originals, draws[i].dests, found[i], rows);
  const Picks picks = Picks::of(rows);
  const Matrix features = Matrix::allocate(std::ssize(rows), feature_width(info, columns));
  for (int64_t start = 0; const int column : columns) {
    const ColumnInfo& stored = info.columns[column];
    HostArray(graph.partitions(), [&](const Partition& part) {
      return part.edges[relation].columns[column];
    }).visit(picks, [&](size_t pick, const std::byte* row) {
      to_floats(stored.dtype, row, stored.width,
                features.row(static_cast<int64_t>(picks.place(pick))) + start);
    });
    start += stored.width;
  }
  originals.look_up(rows);
  for (size_t i = 0, first = 0; i < draws.size(); first += found[i++].rows.size()) {
    const size_t count = found[i].rows.size();
    messages[i].put(features.values().subspan(first * features.width, count * features.width));
    messages[i].put(std::span(rows).subspan(first, count));
  }
}

/// For each relation, the destinations that may have edges in it. A type that many relations enter
/// has an index of the relations in which each node has edges, so that the others are never
/// visited. For any other type, every relation tries all the destinations.
class DestsByRelation {
 public:
  DestsByRelation(const Graph& graph, const NodeSet& asked) : graph_(graph), asked_(asked) {
    for (int type = 0; type < std::ssize(asked); ++type) {
      const auto count = static_cast<LocalId>(asked[type].size());
      if (!graph.indexes_relations(type)) {
        all_.resize(std::max<size_t>(all_.size(), count));
        continue;
      }
      listed_.resize(graph.schema().num_relations());
      for (LocalId i = 0; i < count; ++i) {
        for (const int relation : graph.relations_into(type, asked[type][i]))
          listed_[relation].push_back(i);
      }
    }
    std::iota(all_.begin(), all_.end(), 0);
  }

  std::span<const LocalId> in(int relation) const {
    const int type = graph_.schema().relations[relation].dest_type;
    return graph_.indexes_relations(type) ? listed_[relation]
                                          : std::span(all_).first(asked_[type].size());
  }

 private:
  const Graph& graph_;
  const NodeSet& asked_;
  std::vector<Buffer<LocalId>> listed_;
  Buffer<LocalId> all_;
};

/// Samples one layer for each question. A message holds the destinations' original ids for each
/// node type, and then the sampled edges of each relation.
std::vector<Message> answer(const Graph& graph, std::span<const Question> questions, int layer) {
  const Schema& schema = graph.schema();
  std::vector<Message> messages(questions.size());
  std::vector<std::vector<Destinations>> dests;
  for (int type = 0; type < schema.num_node_types(); ++type) {
    std::vector<std::span<const GlobalId>> lists;
    for (const Question& question : questions) lists.emplace_back(question.asked[type]);
    dests.push_back(Destinations::of(graph, type, lists));
    for (size_t i = 0; i < questions.size(); ++i) messages[i].put(dests[type][i].originals);
  }
  std::vector<DestsByRelation> among;
  for (const Question& question : questions) among.emplace_back(graph, question.asked);
  for (int relation = 0; relation < schema.num_relations(); ++relation) {
    std::vector<NeighbourDraw> draws;
    for (size_t i = 0; const auto& [asked, query] : questions) {
      draws.push_back({dests[schema.relations[relation].dest_type][i],
                       among[i].in(relation),
                       {relation, query.fanouts[layer][relation],
                        query.key.with(layer).with(relation), query.hidden, query.excluded}});
      ++i;
    }
    const std::vector<Neighbours> found = sample_neighbours(graph, draws);
    for (size_t i = 0; i < found.size(); ++i) {
      messages[i].put(found[i].dests);
      messages[i].put_narrow(found[i].counts);
      messages[i].put_narrow(found[i].sources);
    }
    const std::vector<int>& columns = questions.front().query.edge_columns[relation];
    if (!columns.empty()) put_edge_features(graph, draws, found, columns, messages);
  }
  return messages;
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

/// Makes a block from the `answers` along a route, and adds the nodes that are new to the `inputs`.
Block make_block(const Schema& schema, const Route& route, int rank, std::vector<Message> answers,
                 const FeatureColumns& edge_columns, std::vector<NodeIndex>& inputs) {
  Block block;
  for (int type = 0; type < schema.num_node_types(); ++type) {
    block.dests.push_back(take_in_place_order<OriginalId>(route, type, answers));
    block.selves.push_back(Segments::identity(route.counts[type]));
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    if (route.holder == Holder::kSelf && edge_columns[r].empty()) {
      assemble_own(answers[rank], inputs[relation.source_type], block);
      continue;
    }
    assemble(route, relation.dest_type, feature_width(relation, edge_columns[r]), answers,
             inputs[relation.source_type], block);
  }
  return block;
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
  return std::move(sample_blocks(graph, group, std::array{SampleRequest{seeds, query}}).front());
}

std::vector<Sample> sample_blocks(const Graph& graph, Group& group,
                                  std::span<const SampleRequest> requests) {
  const Schema& schema = graph.schema();
  std::vector<Sample> samples;
  int lowest = std::numeric_limits<int>::max(), end = 0;
  std::vector<std::vector<NodeIndex>> indices(requests.size());
  for (const auto& [seeds, query] : requests) {
    for (size_t type = 0; type < seeds.size(); ++type)
      indices[samples.size()].emplace_back(schema.node_types[type].count()).add(seeds[type]);
    samples.push_back({std::vector<Block>(query.end_layer - query.first_layer), seeds});
    lowest = std::min(lowest, query.first_layer);
    end = std::max(end, query.end_layer);
  }
  for (int layer = end - 1; layer >= lowest; --layer) {
    std::vector<size_t> having;
    std::vector<Route> routes(samples.size());
    std::vector<Question> questions;
    for (size_t i = 0; i < samples.size(); ++i) {
      const SampleQuery& query = requests[i].query;
      if (layer < query.first_layer || layer >= query.end_layer) continue;
      having.push_back(i);
      routes[i] = make_route(graph, group, samples[i].inputs, mapped_holder(graph));
      for (const NodeSet& asked : routes[i].asked) questions.push_back({asked, query});
    }
    std::vector<Message> messages = answer(graph, questions, layer);
    std::vector<std::vector<Message>> answers(samples.size());
    for (auto next = std::move_iterator(messages.begin()); const size_t i : having) {
      answers[i] = send_along(group, routes[i], "neighbours", {next, next + group.size()});
      next += group.size();
    }
    parallel_for(std::ssize(having), 1, [&](int64_t place, int64_t /*end*/) {
      const size_t i = having[place];
      const SampleQuery& query = requests[i].query;
      samples[i].blocks[layer - query.first_layer] =
          make_block(schema, std::exchange(routes[i], {}), group.rank(), std::move(answers[i]),
                     query.edge_columns, indices[i]);
      for (size_t type = 0; type < indices[i].size(); ++type)
        samples[i].inputs[type] = indices[i][type].ids();
      if (layer == query.first_layer) indices[i].clear();
    });
  }
  return samples;
}

}  // namespace squall
