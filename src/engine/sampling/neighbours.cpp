// Samples a destination's edges without replacement, by a Fisher-Yates shuffle of its adjacency
// list that stops once it has found enough edges that are neither hidden nor excluded. The shuffle
// works on an array of positions that is restored to the identity after each use, so its cost
// follows the fanout and not the degree. Its key comes from the destination's original id, so the
// choice does not depend on the batch or on the rank that makes it.
//
// The first pass only chooses edges and prefetches their sources. A second pass reads the sources.
#include "engine/sampling/neighbours.h"

#include <algorithm>
#include <utility>

namespace squall {
namespace {

constexpr size_t kAhead = 16;

class LazyShuffle {
 public:
  /// Passes the positions below `count` to `take`, in a random order that `key` decides, until
  /// `take` returns false.
  template <typename Take>
  void run(int64_t count, Key key, const Take& take) {
    while (std::ssize(order_) < count) order_.push_back(std::ssize(order_));
    for (int64_t i = 0; i < count; ++i) {
      const int64_t j = moved_.emplace_back(i + key.below(count - i, i));
      if (!take(std::exchange(order_[j], order_[i]))) break;
    }
    for (const int64_t j : moved_) order_[j] = j;
    moved_.clear();
  }

 private:
  Buffer<int64_t> order_;
  Buffer<int64_t> moved_;
};

}  // namespace

Destinations::Destinations(const Graph& graph, int type, std::span<const GlobalId> nodes)
    : nodes(nodes), places(nodes.size()), originals(nodes.size()) {
  for (size_t i = 0; i < nodes.size(); ++i) {
    places[i] = graph.locate(type, nodes[i]);
    originals[i] =
        OriginalId{graph.partitions()[places[i].partition].nodes[type].original[places[i].row]};
  }
}

Neighbours sample_neighbours(const Graph& graph, const Destinations& dests,
                             std::span<const LocalId> among, const NeighbourQuery& query) {
  const auto edges_at = [&](size_t i) -> const EdgePart& {
    return graph.partitions()[dests.places[i].partition].edges[query.relation];
  };
  const Schema& schema = graph.schema();
  const int64_t id_bytes = size_of(
      IdArray::dtype_for(schema.node_types[schema.relations[query.relation].source_type].count()));
  Neighbours result;
  Buffer<int64_t>& chosen = result.rows;
  LazyShuffle shuffle;
  for (size_t at = 0; at < among.size() && query.fanout != 0; ++at) {
    const LocalId i = among[at], later = among[std::min(at + kAhead, among.size() - 1)];
    __builtin_prefetch(&edges_at(later).offsets[dests.places[later].row]);
    int64_t taken = 0;
    const EdgePart& edges = edges_at(i);
    const int64_t first = edges.offsets[dests.places[i].row];
    const int64_t degree = edges.offsets[dests.places[i].row + 1] - first;
    if (degree == 0) continue;
    const std::vector<bool>* hidden = query.hidden.flags(dests.places[i].partition, query.relation);
    const std::span<const EdgeEnds> excluded = query.excluded.into(query.relation, dests.nodes[i]);
    const auto take = [&](int64_t position) {
      const int64_t edge = first + position;
      if (hidden != nullptr && (*hidden)[edge]) return true;
      if (!excluded.empty() && std::ranges::binary_search(excluded, GlobalId{edges.sources[edge]},
                                                          {}, &EdgeEnds::source)) {
        return true;
      }
      __builtin_prefetch(edges.sources.bytes().data() + edge * id_bytes, 0, 2);
      chosen.push_back(edge);
      return ++taken != query.fanout;
    };
    if (query.fanout == kAllNeighbours || degree <= query.fanout) {
      for (int64_t position = 0; position < degree; ++position) take(position);
    } else {
      shuffle.run(degree, query.key.with(value(dests.originals[i])), take);
    }
    if (taken == 0) continue;
    result.dests.push_back(i);
    result.counts.push_back(taken);
  }

  result.sources.resize(chosen.size());
  for (size_t i = 0, at = 0; i < result.dests.size(); ++i) {
    const IdArray sources = edges_at(result.dests[i]).sources;
    for (const size_t end = at + result.counts[i]; at < end; ++at) {
      result.sources[at] = GlobalId{sources[chosen[at]]};
    }
  }
  return result;
}

}  // namespace squall
