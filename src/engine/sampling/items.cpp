// Finds the members of a set of nodes or edges by their ordinals, which number the members across
// the whole graph. Each partition lists its own members in rising order of ordinal, so a binary
// search in each of the host's partitions finds a range without any communication. Edges are stored
// by destination, so the set of all of a relation's edges must first sort an index of them.
#include "engine/sampling/items.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/text.h"

namespace squall {

ItemSet ItemSet::split(const Graph& graph, TypeIndex type, std::string_view name) {
  ItemSet set;
  const auto& splits = type.in(graph.schema()).splits;
  const auto found = find_named(splits, name);
  if (!found) return set;
  set.count_ = splits[*found].count;
  for (const Partition& partition : graph.partitions()) {
    const SplitPart& part = type.in(partition).splits[*found];
    set.parts_.push_back({part.ordinals, part.rows});
  }
  return set;
}

ItemSet ItemSet::all(const Graph& graph, TypeIndex type) {
  ItemSet set;
  set.count_ = type.in(graph.schema()).count();
  for (const Partition& partition : graph.partitions()) {
    Part& part = set.parts_.emplace_back(type.in(partition).original);
    if (!type.is_relation) continue;
    part.order.resize(part.ordinals.size());
    std::iota(part.order.begin(), part.order.end(), 0);
    std::ranges::sort(part.order, {}, [&](int64_t row) { return part.ordinals[row]; });
  }
  return set;
}

std::vector<Item> ItemSet::range(int64_t begin, int64_t end) const {
  std::vector<Item> items;
  for (int partition = 0; partition < std::ssize(parts_); ++partition) {
    const Part& part = parts_[partition];
    const auto indices = std::views::iota(int64_t{0}, part.ordinals.size());
    const auto ordinal = [&](int64_t index) { return part.ordinals[part.entry(index)]; };
    for (auto at = std::ranges::lower_bound(indices, begin, {}, ordinal);
         at != indices.end() && ordinal(*at) < end; ++at) {
      items.push_back({ordinal(*at), {partition, part.rows ? (*part.rows)[*at] : part.entry(*at)}});
    }
  }
  return items;
}

std::vector<Item> ItemSet::at(std::span<const int64_t> ordinals) const {
  std::vector<Item> items;
  for (const int64_t ordinal : ordinals)
    std::ranges::copy(range(ordinal, ordinal + 1), std::back_inserter(items));
  return items;
}

Buffer<GlobalId> owned_nodes(const Graph& graph, int type, std::span<const Item> items) {
  Buffer<GlobalId> nodes;
  for (const auto& [ordinal, place] : items) {
    const GlobalId node{graph.partitions()[place.partition].nodes[type].first + place.row};
    if (graph.rank_of(type, node) == graph.layout().rank) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace squall
