#include "construct/flat_graph.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "base/text.h"

namespace squall {
namespace {

template <typename Visit>
void for_each_training_item(const ItemTable& items, const Visit& visit) {
  const auto split = find_named(items.splits, kTrainSplit);
  if (!split) return;
  const std::vector<bool>& members = items.splits[*split].members;
  for (size_t row = 0; row < members.size(); ++row) {
    if (members[row]) visit(row);
  }
}

/// Visits both directions of each edge of the input, less self loops.
template <typename Visit>
void for_each_arc(const WholeGraph& graph, const Visit& visit) {
  const std::vector<int64_t> starts = type_starts(graph);
  for (const EdgeTable& edges : graph.edges) {
    for (int64_t edge = 0; edge < edges.input_count; ++edge) {
      const auto a = static_cast<int32_t>(starts[edges.source_type] + edges.sources[edge]);
      const auto b = static_cast<int32_t>(starts[edges.dest_type] + edges.dests[edge]);
      if (a == b) continue;
      visit(a, b);
      visit(b, a);
    }
  }
}

void merge_repeats(Adjacency& adjacency) {
  auto& [offsets, neighbours, weights] = adjacency;
  parallel_for(std::ssize(offsets) - 1, 1 << 12, [&](int64_t begin, int64_t end) {
    for (int64_t node = begin; node < end; ++node) {
      std::sort(neighbours.begin() + offsets[node], neighbours.begin() + offsets[node + 1]);
    }
  });
  weights.reserve(neighbours.size());
  int32_t from = 0;
  for (size_t node = 0; node + 1 < offsets.size(); ++node) {
    for (; from < offsets[node + 1]; ++from) {
      if (std::ssize(weights) == offsets[node] ||
          neighbours[weights.size() - 1] != neighbours[from]) {
        neighbours[weights.size()] = neighbours[from];
        weights.push_back(0);
      }
      ++weights.back();
    }
    offsets[node + 1] = static_cast<int32_t>(weights.size());
  }
  neighbours.resize(weights.size());
}

}  // namespace

std::vector<int64_t> type_starts(const WholeGraph& graph) {
  std::vector<int64_t> starts = {0};
  for (const NodeTable& nodes : graph.nodes) starts.push_back(starts.back() + nodes.ids.size());
  return starts;
}

std::vector<Load> node_loads(const WholeGraph& graph) {
  const std::vector<int64_t> starts = type_starts(graph);
  std::vector<Load> loads(starts.back(), Load{1, 0, 0});
  for (size_t type = 0; type < graph.nodes.size(); ++type) {
    for_each_training_item(graph.nodes[type], [&](size_t row) { ++loads[starts[type] + row][2]; });
  }
  for (const EdgeTable& edges : graph.edges) {
    Load* dests = loads.data() + starts[edges.dest_type];
    for (const int64_t dest : edges.dests) ++dests[dest][1];
    for_each_training_item(edges, [&](size_t edge) { ++dests[edges.dests[edge]][2]; });
  }
  return loads;
}

Load total_load(std::span<const Load> loads) {
  Load total{};
  for (const Load& load : loads) std::ranges::transform(total, load, total.begin(), std::plus());
  return total;
}

Adjacency undirected_adjacency(const WholeGraph& graph) {
  const int64_t nodes = type_starts(graph).back();
  int64_t arcs = 0;
  for (const EdgeTable& edges : graph.edges) arcs += 2 * edges.input_count;
  if (std::max(nodes, arcs) >= INT32_MAX) {
    reject(
        "METIS takes under 2^31 nodes and 2^30 edges, and this graph has {} and {}. Pass "
        "--part-method random.",
        nodes, arcs / 2);
  }
  Adjacency adjacency{Buffer<int32_t>(nodes + 1, 0)};
  Buffer<int32_t>& offsets = adjacency.offsets;
  for_each_arc(graph, [&](int32_t from, int32_t /*to*/) { ++offsets[from + 1]; });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  adjacency.neighbours.resize(offsets.back());
  Buffer<int32_t> next = offsets;
  for_each_arc(graph, [&](int32_t from, int32_t to) { adjacency.neighbours[next[from]++] = to; });
  merge_repeats(adjacency);
  return adjacency;
}

}  // namespace squall
