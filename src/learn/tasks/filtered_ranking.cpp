// Ranking against all nodes (Bordes et al., 2013). The queries go to every rank, each of which
// counts the better candidates among its own nodes. So no score is kept, and no candidate travels.
#include "base/parallel.h"
#include "engine/fetch/id_index.h"
#include "learn/models/decoders.h"
#include "learn/tasks/link_evaluation.h"

namespace squall {
namespace {

/// A node at one end of an edge, and an owned node at the other, by its index.
using Known = std::pair<GlobalId, int64_t>;

void for_input_sources(const Graph& graph, int relation, GlobalId dest, const auto& visit) {
  const Relation& info = graph.schema().relations[relation];
  const auto [partition, row] = graph.locate(info.dest_type, dest);
  const EdgePart& edges = graph.partitions()[partition].edges[relation];
  for (int64_t edge = edges.offsets[row]; edge < edges.offsets[row + 1]; ++edge) {
    if (edges.original[edge] < info.input_count) visit(GlobalId{edges.sources[edge]});
  }
}

/// Collective. `dests` are this rank's share, and are on its host.
std::vector<Known> known_sources(const LoadedModel& model, int relation,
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
  std::vector<Known> known;
  for (Message& message : model.group.exchange("known edges", std::move(outgoing))) {
    for (const auto [dest, source] : message.take<EdgeEnds>())
      known.emplace_back(dest, graph.owned_index(type, source));
  }
  return known;
}

std::vector<Known> known_dests(const Graph& graph, int relation, const NodeIndex& sources) {
  const int type = graph.schema().relations[relation].dest_type;
  std::vector<Known> known;
  for (int64_t index = 0, count = graph.owned_count(type); index < count; ++index) {
    for_input_sources(graph, relation, graph.owned_node(type, index), [&](GlobalId source) {
      if (sources.find(source)) known.emplace_back(source, index);
    });
  }
  return known;
}

/// For each query: how many candidates are better, equal, and there at all.
std::vector<double> count_better(Pairing pairing, const Matrix& queries, const RowView& truths,
                                 const Matrix& candidates, std::span<const GlobalId> anchors,
                                 std::vector<Known> known) {
  // A tile of candidates stays in the cache while a run of queries meets it.
  constexpr int64_t kQueries = 16, kCandidates = 32;
  std::ranges::sort(known);
  known.erase(std::ranges::unique(known).begin(), known.end());
  std::vector<double> counts(3 * queries.rows);
  parallel_for(queries.rows, kQueries, [&](int64_t begin, int64_t end) {
    const auto score = [&](int64_t i, const float* row) {
      return pair_score(pairing, queries.row(i), row, queries.width);
    };
    std::array<Standing, kQueries> all;
    std::array<float, kQueries> truth{};
    for (int64_t i = begin; i < end; ++i) truth[i - begin] = score(i, truths.rows[i]);
    for (int64_t first = 0; first < candidates.rows; first += kCandidates) {
      for (int64_t i = begin; i < end; ++i) {
        for (int64_t j = first; j < std::min(candidates.rows, first + kCandidates); ++j)
          all[i - begin].add(truth[i - begin], score(i, candidates.row(j)));
      }
    }
    for (int64_t i = begin; i < end; ++i) {
      Standing left_out;
      for (const auto& [anchor, j] :
           std::ranges::equal_range(known, anchors[i], {}, &Known::first)) {
        left_out.add(truth[i - begin], score(i, candidates.row(j)));
      }
      counts[3 * i] = all[i - begin].better - left_out.better;
      counts[3 * i + 1] = all[i - begin].equal - left_out.equal;
      counts[3 * i + 2] = all[i - begin].negatives - left_out.negatives;
    }
  });
  return counts;
}

/// Collective. A row for each node, though they repeat.
RowView rows_of(const LoadedModel& model, const Embedder& embedder, int type,
                std::span<const GlobalId> nodes, NodeIndex& index) {
  const Buffer<LocalId> places = index.add(nodes);
  NodeSet distinct = model.graph.no_nodes();
  distinct[type] = index.ids();
  const RowView found = embedder.embed(distinct)[type];
  RowView rows{{}, found.width, found.owner};
  for (const LocalId place : places) rows.rows.push_back(found.rows[place]);
  return rows;
}

}  // namespace

void rank_among_all(LoadedModel& model, const TaskPlan& task, const Embedder& embedder,
                    int relation, std::span<const Item> edges, RankTally& tally) {
  const Relation& info = model.graph.schema().relations[relation];
  std::vector<EdgeEnds> own;
  NodeIndex own_dests;
  for (const Item& edge : edges)
    own_dests.add({&own.emplace_back(ends_of(model.graph, relation, edge.place)).dest, 1});
  // By side: the sources, then the destinations.
  std::array<Buffer<GlobalId>, 2> ends;
  for (const auto [dest, source] : model.group.gather("ranked edges", own)) {
    ends[0].push_back(source);
    ends[1].push_back(dest);
  }
  std::array<NodeIndex, 2> distinct;
  const std::array rows = {rows_of(model, embedder, info.source_type, ends[0], distinct[0]),
                           rows_of(model, embedder, info.dest_type, ends[1], distinct[1])};
  for (const int side : {0, 1}) {
    const std::vector<double> counts = model.group.sum(
        "ranks",
        count_better(pairing_of(task.decoder),
                     link_queries(model.dense, task.decoder, rows[side], relation, side == 1),
                     rows[1 - side], embedder.owned(side == 0 ? info.dest_type : info.source_type),
                     ends[side],
                     side == 0 ? known_dests(model.graph, relation, distinct[0])
                               : known_sources(model, relation, own_dests.ids())));
    for (size_t i = 0; model.leads() && i < counts.size(); i += 3)
      tally.add(Standing{counts[i], counts[i + 1], counts[i + 2]});
  }
}

}  // namespace squall
