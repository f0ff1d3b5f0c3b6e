// Presents a typed graph to the partitioner as a flat one, whose nodes are numbered type after
// type. Each node carries three loads to be balanced: itself, its incoming edges and its training
// items. A training edge counts for its destination, because that is where it is stored. Added
// reverse edges count as load but are not passed on as edges, since the partitioner ignores
// direction.
#include "construct/assemble/assignment.h"

namespace squall {
namespace {

/// Each node's in-edges and training items. Counts stop at the most that 32 bits hold.
struct Counts {
  BigArray<uint32_t> edges, training;
};

void increment(uint32_t& count) { count += static_cast<uint32_t>(count != UINT32_MAX); }

Counts count_loads(Workspace& workspace, const WholeGraph& graph) {
  const std::vector<int64_t> starts = graph.type_starts();
  Counts counts{BigArray<uint32_t>(workspace, starts.back()),
                BigArray<uint32_t>(workspace, starts.back())};
  for (size_t type = 0; type < graph.nodes.size(); ++type) {
    const SplitData* split = graph.nodes[type].split(kTrainSplit);
    if (split == nullptr) continue;
    SpoolReader members(split->members);
    for (int64_t node = starts[type]; node < starts[type + 1]; ++node) {
      counts.training[node] = members.take<uint8_t>();
    }
  }
  for (const EdgeTable& edges : graph.edges) {
    const int64_t first = starts[edges.dest_type];
    edges.for_edges([&](std::span<const Ends> batch) {
      constexpr size_t kAhead = 32;
      for (size_t i = 0; i < batch.size(); ++i) {
        if (i + kAhead < batch.size())
          __builtin_prefetch(&counts.edges[first + batch[i + kAhead].dest]);
        increment(counts.edges[first + batch[i].dest]);
      }
    });
    const SplitData* split = edges.split(kTrainSplit);
    if (split == nullptr) continue;
    SpoolReader members(split->members);
    edges.ends->for_batches<Ends>([&](std::span<const Ends> batch) {
      for (const Ends& edge : batch) {
        if (members.take<bool>()) increment(counts.training[first + edge.dest]);
      }
    });
  }
  return counts;
}

void for_flat_edges(const WholeGraph& graph, const VisitEnds& visit) {
  const std::vector<int64_t> starts = graph.type_starts();
  Buffer<Ends> flat;
  for (const EdgeTable& edges : graph.edges) {
    if (edges.input_count() == 0) continue;
    const auto sources = static_cast<NodeNumber>(starts[edges.source_type]);
    const auto dests = static_cast<NodeNumber>(starts[edges.dest_type]);
    edges.ends->for_batches<Ends>([&](std::span<const Ends> batch) {
      flat.resize(batch.size());
      for (size_t i = 0; i < batch.size(); ++i) {
        flat[i] = {sources + batch[i].source, dests + batch[i].dest};
      }
      visit(flat);
    });
  }
}

}  // namespace

Assignment assign_parts(Workspace& workspace, const WholeGraph& graph, int num_parts,
                        PartMethod method, int64_t seed) {
  FlatGraph flat{graph.type_starts().back()};
  if (num_parts > flat.nodes) {
    reject("--num-parts is {}, and the graph has only {} nodes", num_parts, flat.nodes);
  }
  if (num_parts == 1) return {Parts(workspace, flat.nodes), 1, "none"};
  for (const EdgeTable& edges : graph.edges) flat.edges += edges.input_count();
  method = choose_method(method, flat.nodes, flat.edges, workspace.free_bytes());
  flat.for_edges = [&](const VisitEnds& visit) { for_flat_edges(graph, visit); };
  flat.load_of = [counts =
                      std::make_shared<Counts>(count_loads(workspace, graph))](NodeNumber node) {
    return Load{1, counts->edges[node], counts->training[node]};
  };
  return {divide(workspace, std::move(flat), num_parts, method, Key(seed).with("partition")),
          num_parts, part_method_names()[static_cast<size_t>(method)]};
}

}  // namespace squall
