#include "sampling/items.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace squall {

ItemSet ItemSet::node_split(const Graph& graph, int type, std::string_view split) {
  ItemSet set;
  const NodeType& info = graph.schema().node_types[type];
  const auto index = find_named(info.splits, split);
  if (!index) return set;
  set.count_ = info.splits[*index].count;
  for (const Partition& partition : graph.partitions()) {
    const SplitPart& part = partition.nodes[type].splits[*index];
    set.parts_.push_back({part.ordinals, part.rows});
  }
  return set;
}

ItemSet ItemSet::edge_split(const Graph& graph, int relation, std::string_view split) {
  ItemSet set;
  const Relation& info = graph.schema().relations[relation];
  const auto index = find_named(info.splits, split);
  if (!index) return set;
  set.count_ = info.splits[*index].count;
  for (const Partition& partition : graph.partitions()) {
    const SplitPart& part = partition.edges[relation].splits[*index];
    set.parts_.push_back({part.ordinals, part.rows});
  }
  return set;
}

ItemSet ItemSet::all_nodes(const Graph& graph, int type) {
  ItemSet set;
  set.count_ = graph.schema().node_types[type].count();
  for (const Partition& partition : graph.partitions()) {
    set.parts_.push_back({partition.nodes[type].original});
  }
  return set;
}

ItemSet ItemSet::all_edges(const Graph& graph, int relation) {
  ItemSet set;
  set.count_ = graph.schema().relations[relation].count();
  for (const Partition& partition : graph.partitions()) {
    Part& part = set.parts_.emplace_back(partition.edges[relation].original);
    part.sorted_rows.resize(part.ordinals.size());
    std::iota(part.sorted_rows.begin(), part.sorted_rows.end(), 0);
    std::ranges::sort(part.sorted_rows, {}, [&](int64_t row) { return part.ordinals[row]; });
  }
  return set;
}

std::optional<Graph::Place> ItemSet::find(int64_t ordinal) const {
  for (int index = 0; index < std::ssize(parts_); ++index) {
    const Part& part = parts_[index];
    if (!part.sorted_rows.empty()) {
      const auto found = std::ranges::equal_range(part.sorted_rows, ordinal, {},
                                                  [&](int64_t row) { return part.ordinals[row]; });
      if (!found.empty()) return Graph::Place{index, found.front()};
    } else if (const auto at = part.ordinals.find(ordinal)) {
      return Graph::Place{index, part.rows ? (*part.rows)[*at] : *at};
    }
  }
  return std::nullopt;
}

}  // namespace squall
