// Works out which edges sampling must skip. Hidden edges get one flag each, set once before the
// work starts. An edge is stored with its destination, so the reverse of a held-out edge lies on
// the host of that edge's source. Held-out edges are therefore sent there, in rounds of limited
// size, and matched by their ends against the adjacency lists of the twin relations.
//
// A batch's own targets are few and change at every step, so they are kept as sorted pairs of ends
// and found by binary search.
#include "engine/sampling/edge_filter.h"

#include <algorithm>

#include "base/text.h"
#include "engine/sampling/items.h"

namespace squall {

EdgeEnds ends_of(const Graph& graph, int relation, Graph::Place edge) {
  const Partition& partition = graph.partitions()[edge.partition];
  const EdgePart& edges = partition.edges[relation];
  const int64_t first = partition.nodes[graph.schema().relations[relation].dest_type].first;
  return {GlobalId{first + edges.dest_row(edge.row)}, GlobalId{edges.sources[edge.row]}};
}

Twins find_twins(int relations, std::span<const std::pair<int, int>> reverse_pairs) {
  Twins twins(relations);
  for (int relation = 0; relation < relations; ++relation) {
    std::vector<Twin>& found = twins[relation];
    found.push_back({relation, false});
    for (size_t i = 0; i < found.size(); ++i) {
      for (const auto& [a, b] : reverse_pairs) {
        if (a != found[i].relation && b != found[i].relation) continue;
        const Twin next{a == found[i].relation ? b : a, !found[i].reversed};
        if (std::ranges::count(found, next) == 0) found.push_back(next);
      }
    }
  }
  return twins;
}

Twins find_twins(const Schema& schema, std::vector<std::pair<int, int>> reverse_pairs) {
  for (int r = 0; r < schema.num_relations(); ++r) {
    if (const auto reverse = schema.relations[r].reverse) reverse_pairs.emplace_back(r, *reverse);
  }
  return find_twins(schema.num_relations(), reverse_pairs);
}

HiddenEdges::HiddenEdges(const Graph& graph, Group& group, const Twins& twins,
                         std::span<const std::vector<std::string>> splits)
    : flags_(graph.partitions().size(), std::vector<std::vector<bool>>(twins.size())) {
  for (int relation = 0; relation < std::ssize(twins); ++relation)
    hide_untrained(graph, relation, splits);
  for (int relation = 0; relation < std::ssize(twins); ++relation) {
    for (const std::vector<std::string>& names : splits) {
      hide_split(graph, group, relation, names[1], twins[relation]);
      hide_split(graph, group, relation, names[2], twins[relation]);
    }
  }
}

std::vector<bool>& HiddenEdges::flags_to_set(const Graph& graph, int partition, int relation) {
  flags_[partition][relation].resize(graph.partitions()[partition].edges[relation].sources.size());
  return flags_[partition][relation];
}

void HiddenEdges::hide_untrained(const Graph& graph, int relation,
                                 std::span<const std::vector<std::string>> splits) {
  const Relation& info = graph.schema().relations[relation];
  std::vector<int> training;
  for (const std::vector<std::string>& names : splits) {
    if (info.split_count(names[0]) > 0)
      training.push_back(find_named(info.splits, names[0]).value_or(0));
  }
  if (training.empty()) return;
  for (int partition = 0; partition < std::ssize(flags_); ++partition) {
    const EdgePart& edges = graph.partitions()[partition].edges[relation];
    std::vector<bool>& hidden = flags_to_set(graph, partition, relation);
    for (int64_t edge = 0; edge < edges.sources.size(); ++edge) {
      hidden[edge] = edges.original[edge] < info.input_count;
    }
    for (const int split : training) {
      const IdArray& trained = edges.splits[split].rows;
      for (int64_t i = 0; i < trained.size(); ++i) hidden[trained[i]] = false;
    }
  }
}

void HiddenEdges::hide_split(const Graph& graph, Group& group, int relation, std::string_view split,
                             std::span<const Twin> twins) {
  constexpr int64_t kEdgesInRound = 1 << 20;
  const Relation& info = graph.schema().relations[relation];
  const Layout& layout = graph.layout();
  const ItemSet members = ItemSet::edge_split(graph, relation, split);
  for (int64_t first = 0; first < members.count(); first += kEdgesInRound) {
    std::vector<EdgeEnds> pairs;
    std::vector<std::vector<EdgeEnds>> by_host(layout.hosts);
    for (const Item& edge : members.range(first, first + kEdgesInRound)) {
      const EdgeEnds ends = pairs.emplace_back(ends_of(graph, relation, edge.place));
      by_host[graph.host_of(info.source_type, ends.source)].push_back(ends.reversed());
    }

    // Every rank keeps its own flags for all of its host's edges, so each needs all the pairs. It
    // gets them from its counterparts: the ranks with the same local rank on every host.
    std::vector<Message> outgoing(group.size());
    for (int rank = 0; rank < group.size(); ++rank) {
      const bool counterpart = rank % layout.ranks_per_host == layout.local_rank();
      outgoing[rank].put(counterpart ? std::span(by_host[rank / layout.ranks_per_host])
                                     : std::span<EdgeEnds>());
    }
    std::vector<EdgeEnds> reversed_pairs;
    for (Message& message : group.exchange("held-out edges", std::move(outgoing))) {
      std::ranges::copy(message.take<EdgeEnds>(), std::back_inserter(reversed_pairs));
    }
    for (const Twin& twin : twins)
      hide_pairs(graph, twin.relation, twin.reversed ? reversed_pairs : pairs);
  }
}

void HiddenEdges::hide_pairs(const Graph& graph, int relation, std::vector<EdgeEnds>& pairs) {
  std::ranges::sort(pairs);
  const int dest_type = graph.schema().relations[relation].dest_type;
  for (auto next = pairs.begin(); next != pairs.end();) {
    const GlobalId dest = next->dest;
    const auto run = std::ranges::equal_range(next, pairs.end(), dest, {}, &EdgeEnds::dest);
    const auto [partition, row] = graph.locate(dest_type, dest);
    const EdgePart& edges = graph.partitions()[partition].edges[relation];
    std::vector<bool>& hidden = flags_to_set(graph, partition, relation);
    for (int64_t edge = edges.offsets[row]; edge < edges.offsets[row + 1]; ++edge) {
      if (std::ranges::binary_search(run, EdgeEnds{dest, GlobalId{edges.sources[edge]}})) {
        hidden[edge] = true;
      }
    }
    next = run.end();
  }
}

ExcludedEdges::ExcludedEdges(const std::vector<std::vector<EdgeEnds>>& targets, const Twins& twins)
    : pairs_(targets.size()) {
  for (size_t relation = 0; relation < targets.size(); ++relation) {
    for (const Twin& twin : twins[relation]) {
      for (const EdgeEnds& ends : targets[relation]) {
        pairs_[twin.relation].push_back(twin.reversed ? ends.reversed() : ends);
      }
    }
  }
  std::ranges::for_each(pairs_, std::ranges::sort);
}

std::span<const EdgeEnds> ExcludedEdges::into(int relation, GlobalId dest) const {
  if (pairs_.empty()) return {};
  return std::ranges::equal_range(pairs_[relation], dest, {}, &EdgeEnds::dest);
}

}  // namespace squall
