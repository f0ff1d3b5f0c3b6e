// Samples a destination's edges without replacement, by a Fisher-Yates shuffle of its adjacency
// list that stops once it has found enough edges that are neither hidden nor excluded. The shuffle
// works on an array of positions that is restored to the identity after each use, so its cost
// follows the fanout and not the degree. Its key comes from the destination's original id, so the
// choice does not depend on the batch or on the rank that makes it.
//
// The first pass only chooses edges and prefetches their sources. A second pass reads the sources.
// If those are on disk, the first cannot tell which edges are excluded. It then takes a few too
// many, and the second drops them, which leaves the same edges in the same order.
#include "engine/sampling/neighbours.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/parallel.h"
#include "engine/sampling/lazy_shuffle.h"
#include "graph/host_array.h"

namespace squall {
namespace {

constexpr size_t kAhead = 16;

const EdgePart& edges_into(const Graph& graph, const NeighbourDraw& draw, LocalId dest) {
  return graph.partitions()[draw.dests.places[dest].partition].edges[draw.query.relation];
}

bool is_among(std::span<const EdgeEnds> excluded, GlobalId source) {
  return std::ranges::binary_search(excluded, source, {}, &EdgeEnds::source);
}

enum class Excluding : bool { kNow, kLater };

/// Gives all but the sources. `bounds` is empty, or has where each destination's edges start and
/// end.
Neighbours choose(const Graph& graph, const NeighbourDraw& draw, std::span<const int64_t> bounds,
                  Excluding excluding) {
  const auto& [dests, among, query] = draw;
  Neighbours result;
  LazyShuffle shuffle;
  for (size_t at = 0; at < among.size() && query.fanout != 0; ++at) {
    const LocalId i = among[at], later = among[std::min(at + kAhead, among.size() - 1)];
    edges_into(graph, draw, later).offsets.prefetch(dests.places[later].row);
    const EdgePart& edges = edges_into(graph, draw, i);
    const EdgeRun run = bounds.empty() ? edges.into(dests.places[i].row)
                                       : EdgeRun{bounds[2 * at], bounds[2 * at + 1]};
    if (run.size() <= 0) continue;
    const FlagList hidden = query.hidden.flags(dests.places[i].partition, query.relation);
    std::span<const EdgeEnds> excluded = query.excluded.into(query.relation, dests.nodes[i]);
    int64_t taken = 0, wanted = query.fanout;
    if (excluding == Excluding::kLater) wanted += std::ssize(std::exchange(excluded, {}));
    const auto take = [&](int64_t position) {
      const int64_t edge = run.first + position;
      if (hidden && hidden[edge]) return true;
      if (!excluded.empty() && is_among(excluded, GlobalId{edges.sources[edge]})) return true;
      edges.sources.prefetch(edge);
      result.rows.push_back(edge);
      return ++taken != wanted;
    };
    if (query.fanout == kAllNeighbours || run.size() <= query.fanout) {
      for (int64_t position = 0; position < run.size(); ++position) take(position);
    } else {
      shuffle.run(run.size(), query.key.with(value(dests.originals[i])), take);
    }
    if (taken == 0) continue;
    result.dests.push_back(i);
    result.counts.push_back(taken);
  }
  return result;
}

void read_sources(const Graph& graph, const NeighbourDraw& draw, Neighbours& found) {
  found.sources.resize(found.rows.size());
  for (size_t i = 0, at = 0; i < found.dests.size(); ++i) {
    const IdArray sources = edges_into(graph, draw, found.dests[i]).sources;
    for (const size_t end = at + found.counts[i]; at < end; ++at)
      found.sources[at] = GlobalId{sources[found.rows[at]]};
  }
}

/// Follows a choice that left the excluding for later.
Neighbours drop_excluded(const Graph& graph, const NeighbourDraw& draw, const Neighbours& found) {
  const NeighbourQuery& query = draw.query;
  Neighbours kept;
  for (int64_t i = 0, first = 0; i < std::ssize(found.dests); first += found.counts[i++]) {
    const auto excluded = query.excluded.into(query.relation, draw.dests.nodes[found.dests[i]]);
    const int64_t start = std::ssize(kept.rows);
    const auto taken = [&] { return std::ssize(kept.rows) - start; };
    for (int64_t at = first; at < first + found.counts[i] && taken() != query.fanout; ++at) {
      if (is_among(excluded, found.sources[at])) continue;
      kept.rows.push_back(found.rows[at]);
      kept.sources.push_back(found.sources[at]);
    }
    // One excluded source may have several edges, and then too few were taken.
    if (taken() < query.fanout && found.counts[i] == query.fanout + std::ssize(excluded)) {
      const Neighbours again = sample_neighbours(graph, draw.dests, {&found.dests[i], 1}, query);
      const int64_t known = taken();
      kept.rows.insert(kept.rows.end(), again.rows.begin() + known, again.rows.end());
      kept.sources.insert(kept.sources.end(), again.sources.begin() + known, again.sources.end());
    }
    if (taken() == 0) continue;
    kept.dests.push_back(found.dests[i]);
    kept.counts.push_back(taken());
  }
  return kept;
}

/// Where the edges of each destination start and end, draw after draw. It is empty if the offsets
/// are mapped.
Buffer<int64_t> read_bounds(const Graph& graph, std::span<const NeighbourDraw> draws) {
  const int relation = draws.front().query.relation;
  const HostArray offsets(graph.partitions(),
                          [&](const Partition& part) { return part.edges[relation].offsets; });
  if (!offsets.is_on_disk()) return {};
  // A partition that lists its edges' destinations gets a row that is in none, and is passed over.
  Buffer<int64_t> bounds;
  for (const NeighbourDraw& draw : draws) {
    for (const LocalId i : draw.among) {
      const auto [partition, row] = draw.dests.places[i];
      const bool has_offsets = edges_into(graph, draw, i).has_offsets();
      const int64_t first = has_offsets ? offsets.row_of(partition, row) : offsets.rows();
      bounds.insert(bounds.end(), {first, first + 1});
    }
  }
  offsets.look_up(bounds);
  auto next = bounds.begin();
  for (const NeighbourDraw& draw : draws) {
    for (const LocalId i : draw.among) {
      if (const EdgePart& edges = edges_into(graph, draw, i); !edges.has_offsets()) {
        const EdgeRun run = edges.into(draw.dests.places[i].row);
        std::ranges::copy(std::array{run.first, run.end}, next);
      }
      next += 2;
    }
  }
  return bounds;
}

void look_up_sources(const HostArray& sources, std::span<const NeighbourDraw> draws,
                     std::vector<Neighbours>& all) {
  Buffer<int64_t> rows;
  rows.reserve(std::transform_reduce(all.begin(), all.end(), size_t{0}, std::plus(),
                                     [](const Neighbours& found) { return found.rows.size(); }));
  for (size_t i = 0; i < all.size(); ++i) add_host_rows(sources, draws[i].dests, all[i], rows);
  sources.look_up(rows);
  for (auto next = rows.begin(); Neighbours& found : all) {
    found.sources.resize(found.rows.size());
    for (GlobalId& source : found.sources) source = GlobalId{*next++};
  }
}

}  // namespace

Destinations::Destinations(const Graph& graph, int type, std::span<const GlobalId> nodes)
    : Destinations(std::move(of(graph, type, {&nodes, 1}).front())) {}

std::vector<Destinations> Destinations::of(const Graph& graph, int type,
                                           std::span<const std::span<const GlobalId>> lists) {
  Buffer<GlobalId> joined;
  for (const auto nodes : lists) joined.insert(joined.end(), nodes.begin(), nodes.end());
  const Buffer<OriginalId> originals = graph.original_ids(type, joined);
  std::vector<Destinations> all;
  for (auto next = originals.begin(); const auto nodes : lists) {
    Destinations& dests = all.emplace_back(Destinations());
    dests.nodes = nodes;
    dests.places.resize(nodes.size());
    std::ranges::transform(nodes, dests.places.begin(),
                           [&](GlobalId node) { return graph.locate(type, node); });
    dests.originals.assign(next, next + std::ssize(nodes));
    next += std::ssize(nodes);
  }
  return all;
}

void add_host_rows(const HostArray& array, const Destinations& dests, const Neighbours& found,
                   Buffer<int64_t>& rows) {
  for (size_t i = 0, at = 0; i < found.dests.size(); ++i) {
    const int partition = dests.places[found.dests[i]].partition;
    for (const size_t end = at + found.counts[i]; at < end; ++at)
      rows.push_back(array.row_of(partition, found.rows[at]));
  }
}

Neighbours sample_neighbours(const Graph& graph, const Destinations& dests,
                             std::span<const LocalId> among, const NeighbourQuery& query) {
  const NeighbourDraw draw{dests, among, query};
  Neighbours found = choose(graph, draw, {}, Excluding::kNow);
  read_sources(graph, draw, found);
  return found;
}

std::vector<Neighbours> sample_neighbours(const Graph& graph,
                                          std::span<const NeighbourDraw> draws) {
  const int relation = draws.front().query.relation;
  const HostArray sources(graph.partitions(),
                          [&](const Partition& part) { return part.edges[relation].sources; });
  std::vector<Neighbours> all(draws.size());
  const auto for_draws = [&](const auto& work) {
    parallel_for(std::ssize(draws), 1, [&](int64_t i, int64_t /*end*/) { work(i, draws[i]); });
  };
  {
    const Buffer<int64_t> bounds = read_bounds(graph, draws);
    std::vector<size_t> starts = {0};
    for (const NeighbourDraw& draw : draws)
      starts.push_back(bounds.empty() ? 0 : starts.back() + 2 * draw.among.size());
    for_draws([&](int64_t i, const NeighbourDraw& draw) {
      all[i] = choose(graph, draw, std::span(bounds).subspan(starts[i], starts[i + 1] - starts[i]),
                      sources.is_on_disk() ? Excluding::kLater : Excluding::kNow);
      if (!sources.is_on_disk()) read_sources(graph, draw, all[i]);
    });
  }
  if (!sources.is_on_disk()) return all;
  look_up_sources(sources, draws, all);
  for_draws([&](int64_t i, const NeighbourDraw& draw) {
    if (!draw.query.excluded.of(relation).empty()) all[i] = drop_excluded(graph, draw, all[i]);
  });
  return all;
}

}  // namespace squall
