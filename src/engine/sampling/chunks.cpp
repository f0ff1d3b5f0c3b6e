// Divides the nodes that a rank owns into chunks of about equal work. A node's cost is estimated
// from the number of edges that would be sampled for it, so a chunk of hubs has fewer nodes. A
// chunk takes at least one node if any is left, however much that node costs.
#include "engine/sampling/chunks.h"

#include "engine/sampling/neighbours.h"

namespace squall {
namespace {

/// A chunk ends once its cost reaches this. A node costs 4, and each of its sampled edges costs 1.
constexpr int64_t kChunkCost = 1 << 19;

int64_t cost_of(const Graph& graph, const std::vector<int64_t>& fanouts, int type, GlobalId node) {
  const auto [partition, row] = graph.locate(type, node);
  int64_t cost = 4;
  for (int r = 0; r < std::ssize(fanouts); ++r) {
    if (graph.schema().relations[r].dest_type != type) continue;
    const auto offsets = graph.partitions()[partition].edges[r].offsets;
    const int64_t degree = offsets[row + 1] - offsets[row];
    cost += fanouts[r] == kAllNeighbours ? degree : std::min(degree, fanouts[r]);
  }
  return cost;
}

}  // namespace

int64_t end_of_chunk(const Graph& graph, const std::vector<int64_t>& fanouts, int type,
                     int64_t first) {
  int64_t end = first;
  for (int64_t cost = 0; cost < kChunkCost && end < graph.owned_count(type); ++end)
    cost += cost_of(graph, fanouts, type, graph.owned_node(type, end));
  return end;
}

}  // namespace squall
