// A Fisher-Yates shuffle of the adjacency list that stops once it has enough visible edges. It
// swaps positions in an identity array and puts them back, so the cost follows the fanout and not
// the degree. Sources are read in a second pass, where the loads do not wait for one another.
#include "sampling/neighbours.h"

#include <algorithm>
#include <utility>

namespace squall {
namespace {

constexpr size_t kAhead = 8;

class LazyShuffle {
 public:
  /// Offers positions below `count` in a keyed order, for as long as `take` returns true.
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
                             const NeighbourQuery& query) {
  const auto edges_at = [&](size_t i) -> const EdgePart& {
    return graph.partitions()[dests.places[i].partition].edges[query.relation];
  };
  const size_t count = dests.nodes.size();
  Neighbours result{Buffer<int64_t>(count, 0)};
  Buffer<int64_t> chosen;
  LazyShuffle shuffle;
  for (size_t i = 0; i < count && query.fanout != 0; ++i) {
    if (i + kAhead < count)
      __builtin_prefetch(&edges_at(i + kAhead).offsets[dests.places[i + kAhead].row]);
    const EdgePart& edges = edges_at(i);
    const int64_t first = edges.offsets[dests.places[i].row];
    const int64_t degree = edges.offsets[dests.places[i].row + 1] - first;
    if (first < 0 || degree < 0 || first + degree > edges.sources.size()) [[unlikely]] {
      graph.partitions()[dests.places[i].partition].file.reject_as_damaged(
          "its edge offsets are out of order");
    }
    const std::vector<bool>* hidden = query.hidden.flags(dests.places[i].partition, query.relation);
    const std::span<const EdgeEnds> excluded = query.excluded.into(query.relation, dests.nodes[i]);
    const auto take = [&](int64_t position) {
      const int64_t edge = first + position;
      if (hidden != nullptr && (*hidden)[edge]) return true;
      if (!excluded.empty() && std::ranges::binary_search(excluded, GlobalId{edges.sources[edge]},
                                                          {}, &EdgeEnds::source)) {
        return true;
      }
      chosen.push_back(edge);
      return ++result.counts[i] != query.fanout;
    };
    if (query.fanout == kAllNeighbours || degree <= query.fanout) {
      for (int64_t position = 0; position < degree; ++position) take(position);
    } else {
      shuffle.run(degree, query.key.with(value(dests.originals[i])), take);
    }
  }

  result.sources.resize(chosen.size());
  for (size_t i = 0, at = 0; i < count; ++i) {
    const IdArray sources = edges_at(i).sources;
    for (const size_t end = at + result.counts[i]; at < end; ++at) {
      result.sources[at] = GlobalId{sources[chosen[at]]};
    }
  }
  return result;
}

}  // namespace squall
