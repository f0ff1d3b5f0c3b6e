// Ranking against all nodes (Bordes et al., 2013). The queries go to every rank, each of which
// counts the better candidates among its own nodes. So no score is kept, and no candidate travels.
#include "learn/tasks/filtered_ranking.h"

#include "engine/fetch/id_index.h"
#include "learn/models/decoders.h"
#include "learn/retrieval/scored_link.h"

namespace squall {
namespace {

void for_input_sources(const Graph& graph, int relation, GlobalId dest, const auto& visit) {
  const Relation& info = graph.schema().relations[relation];
  const auto [partition, row] = graph.locate(info.dest_type, dest);
  const EdgePart& edges = graph.partitions()[partition].edges[relation];
  for (auto [edge, end] = edges.into(row); edge < end; ++edge) {
    if (edges.original[edge] < info.input_count) visit(GlobalId{edges.sources[edge]});
  }
}

/// Collective. `dests` are this rank's share, and are on its host.
std::vector<KnownEdge> known_sources(const LoadedModel& model, int relation,
                                     std::span<const GlobalId> dests) {
  const Graph& graph = model.graph;
  const int type = graph.schema().relations[relation].source_type;
  std::vector<std::vector<EdgeEnds>> by_owner(model.group.size());
  for (const GlobalId dest : dests) {
    for_input_sources(graph, relation, dest, [&](GlobalId source) {
      by_owner[graph.rank_of(type, source)].push_back({dest, source});
    });
  }
  std::vector<Message> outgoing(by_owner.size());
  for (size_t rank = 0; rank < outgoing.size(); ++rank) outgoing[rank].put(by_owner[rank]);
  std::vector<KnownEdge> known;
  for (Message& message : model.group.exchange("known edges", std::move(outgoing))) {
    for (const auto [dest, source] : message.take<EdgeEnds>())
      known.emplace_back(dest, graph.owned_index(type, source));
  }
  return known;
}

std::vector<KnownEdge> known_dests(const EdgesBySource& edges, std::span<const GlobalId> sources) {
  NodeIndex distinct;
  distinct.add(sources);
  std::vector<KnownEdge> known;
  for (const GlobalId source : distinct.ids()) {
    const EdgesBySource::Dests dests = edges.of(source);
    for (int64_t i = 0; i < dests.size(); ++i) known.emplace_back(source, dests[i]);
  }
  return known;
}

EdgeTest input_edges(const Graph& graph, int relation) {
  return [&graph, relation](Graph::Place edge) {
    return graph.partitions()[edge.partition].edges[relation].original[edge.row] <
           graph.schema().relations[relation].input_count;
  };
}

}  // namespace

FilteredRanking::FilteredRanking(LoadedModel& model, const TaskPlan& task, const Embedder& embedder,
                                 int relation)
    : model_(model),
      task_(task),
      embedder_(embedder),
      relation_(relation),
      known_(model, relation, input_edges(model.graph, relation)) {
  const Relation& info = model.graph.schema().relations[relation];
  const auto candidates_of = [&](int type) {
    return std::make_shared<OwnCandidates>(model, pairing_of(task.decoder), embedder.owned(), type);
  };
  candidates_[0] = candidates_of(info.dest_type);
  candidates_[1] =
      info.source_type == info.dest_type ? candidates_[0] : candidates_of(info.source_type);
}

void FilteredRanking::add(std::span<const Item> edges, RankTally& tally) const {
  const Relation& info = model_.graph.schema().relations[relation_];
  std::vector<EdgeEnds> own;
  NodeIndex own_dests;
  for (const Item& edge : edges)
    own_dests.add({&own.emplace_back(ends_of(model_.graph, relation_, edge.place)).dest, 1});
  // By side: the sources, then the destinations.
  std::array<Buffer<GlobalId>, 2> ends;
  for (const auto [dest, source] : model_.group.gather("ranked edges", own)) {
    ends[0].push_back(source);
    ends[1].push_back(dest);
  }
  const std::array rows = {embed_each(model_.graph, embedder_, info.source_type, ends[0]),
                           embed_each(model_.graph, embedder_, info.dest_type, ends[1])};
  for (const int side : {0, 1}) {
    const std::vector<double> counts = model_.group.sum(
        "ranks", candidates_[side]->count_better(
                     link_queries(model_.dense, task_.decoder, rows[side], relation_, side == 1),
                     rows[1 - side], ends[side],
                     side == 0 ? known_dests(known_, ends[0])
                               : known_sources(model_, relation_, own_dests.ids())));
    for (size_t i = 0; model_.leads() && i < counts.size(); i += 3)
      tally.add(Standing{counts[i], counts[i + 1], counts[i + 2]});
  }
}

}  // namespace squall
