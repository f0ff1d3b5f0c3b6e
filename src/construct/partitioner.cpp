#include "construct/partitioner.h"

#include <metis.h>

#include <algorithm>

#include "construct/balance.h"

namespace squall {
namespace {

static_assert(std::is_same_v<idx_t, int32_t>, "Adjacency is handed to METIS as it is");

/// METIS prints complaints and leaves partitions empty when it has too few nodes to divide.
constexpr int64_t kLeastNodesInPart = 8;

void run_metis(Adjacency& adjacency, std::span<const Load> loads, idx_t num_parts, Key key,
               std::span<int32_t> parts) {
  const Load total = total_load(loads);
  Buffer<idx_t> weights;
  for (const Load& load : loads) {
    for (int kind = 0; kind < kLoadKinds; ++kind) {
      if (total[kind] > 0) weights.push_back(static_cast<idx_t>(load[kind]));
    }
  }
  auto nodes = static_cast<idx_t>(loads.size());
  auto kinds = static_cast<idx_t>(weights.size() / loads.size());
  std::array<idx_t, METIS_NOPTIONS> options{};
  METIS_SetDefaultOptions(options.data());
  options[METIS_OPTION_SEED] = static_cast<idx_t>(key.below(INT32_MAX, 0));
  idx_t cut = 0;
  const int status =
      METIS_PartGraphKway(&nodes, &kinds, adjacency.offsets.data(), adjacency.neighbours.data(),
                          weights.data(), nullptr, adjacency.weights.data(), &num_parts, nullptr,
                          nullptr, options.data(), &cut, parts.data());
  if (status == METIS_ERROR_MEMORY) fail("METIS ran out of memory. Pass --part-method random.");
  if (status != METIS_OK) fail("METIS failed with status {}. Pass --part-method random.", status);
}

void deal_out(std::span<int32_t> parts, int num_parts, Key key) {
  const Permutation shuffle(key, std::ssize(parts));
  for (int64_t node = 0; node < std::ssize(parts); ++node) {
    parts[node] = static_cast<int32_t>(shuffle(node) % num_parts);
  }
}

}  // namespace

Assignment assign_parts(const WholeGraph& graph, int num_parts, PartMethod method, int64_t seed) {
  const std::vector<int64_t> starts = type_starts(graph);
  if (num_parts > starts.back()) {
    reject("--num-parts is {}, and the graph has only {} nodes", num_parts, starts.back());
  }
  Buffer<int32_t> parts(starts.back(), 0);
  if (num_parts > 1) {
    const Key key = Key(seed).with("partition");
    const std::vector<Load> loads = node_loads(graph);
    Adjacency adjacency;
    if (method == PartMethod::kMetis) adjacency = undirected_adjacency(graph);
    const bool has_edges = !adjacency.neighbours.empty();
    if (has_edges && starts.back() >= kLeastNodesInPart * num_parts) {
      run_metis(adjacency, loads, num_parts, key, parts);
    } else {
      deal_out(parts, num_parts, key);
    }
    balance(parts, num_parts, loads, has_edges ? &adjacency : nullptr, key.with("balance"));
  }
  Assignment assignment;
  for (size_t type = 0; type < graph.nodes.size(); ++type) {
    assignment.emplace_back(parts.begin() + starts[type], parts.begin() + starts[type + 1]);
  }
  return assignment;
}

}  // namespace squall
