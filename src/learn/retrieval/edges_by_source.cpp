#include "learn/retrieval/edges_by_source.h"

#include "base/text.h"

namespace squall {
namespace {

/// Calls `visit(source, index)` for each edge that enters an owned node and is taken.
void for_own_edges(const Graph& graph, int relation, const EdgeTest& takes, const auto& visit) {
  const int type = graph.schema().relations[relation].dest_type;
  for (int partition = 0; partition < std::ssize(graph.partitions()); ++partition) {
    const Partition& part = graph.partitions()[partition];
    const EdgePart& edges = part.edges[relation];
    edges.for_runs([&](int64_t row, EdgeRun run) {
      const GlobalId dest{part.nodes[type].first + row};
      if (graph.rank_of(type, dest) != graph.layout().rank) return;
      for (int64_t edge = run.first; edge < run.end; ++edge) {
        if (takes({partition, edge})) visit(edges.sources[edge], graph.owned_index(type, dest));
      }
    });
  }
}

}  // namespace

EdgesBySource::EdgesBySource(const LoadedModel& model, int relation, const EdgeTest& takes) {
  const Graph& graph = model.graph;
  const Relation& info = graph.schema().relations[relation];
  stride_ = graph.owned_count(info.dest_type) + 1;
  if (static_cast<uint64_t>(graph.schema().node_types[info.source_type].count()) >=
      UINT64_MAX / stride_)
    fail("{} has too many nodes for one rank to rank. Use more ranks.", quote(info.name));
  size_t count = 0;
  for_own_edges(graph, relation, takes, [&](int64_t /*source*/, int64_t /*index*/) { ++count; });
  memory_ = Mapping::spilled(model.config.scratch_folder(), count * sizeof(uint64_t));
  keys_ = {reinterpret_cast<uint64_t*>(memory_.bytes().data()), count};
  count = 0;
  for_own_edges(graph, relation, takes,
                [&](int64_t source, int64_t index) { keys_[count++] = source * stride_ + index; });
  std::ranges::sort(keys_);
  keys_ = keys_.first(count - std::ranges::unique(keys_).size());
}

EdgesBySource::Dests EdgesBySource::of(GlobalId source) const {
  const uint64_t start = value(source) * stride_;
  const auto first = std::ranges::lower_bound(keys_, start);
  return {{first, std::lower_bound(first, keys_.end(), start + stride_)}, start};
}

EdgeTest shown_edges(const LoadedModel& model, int relation) {
  return [&model, relation](Graph::Place edge) { return !model.hidden.hides(relation, edge); };
}

}  // namespace squall
