// A route records which rank answers for each node that a rank asks about. It is worked out once,
// from ids alone, and can then carry rows one way and their gradients the other, on any group.
#pragma once

#include <vector>

#include "cluster/comm/group.h"
#include "graph/graph.h"

namespace squall {

/// The rule that decides which rank answers for a node.
enum class Holder : uint8_t {
  /// The asking rank answers for all its own nodes, so nothing is sent.
  kSelf,
  /// A rank on the node's host answers. That is enough for mapped data, which all of them can read.
  kHost,
  /// The rank that owns the node answers.
  kOwner,
};

/// A bag is a set of nodes of one type, for which only the sum of the rows is wanted. All the nodes
/// of a bag must have the same holder, which adds up their rows and sends one.
struct Bags {
  /// Bag i has the nodes [offsets[i], offsets[i + 1]).
  Buffer<int64_t> offsets = {0};
  Buffer<GlobalId> nodes;

  int64_t size() const { return std::ssize(offsets) - 1; }
};

/// One rank's side of a route: what it has asked of each rank, and what each has asked of it.
struct Route {
  Holder holder = Holder::kSelf;
  /// For each node type, how many nodes and bags this rank asked about. An item's "place" is its
  /// index in that request, where the nodes come first and the bags follow.
  std::vector<int64_t> counts;
  /// For each rank and node type, the places of the items that the rank answers for, in rising
  /// order.
  std::vector<std::vector<Buffer<LocalId>>> places;
  /// For each rank, the nodes that it asks this rank about. Those that it wants singly come first,
  /// and the members of its bags follow.
  std::vector<NodeSet> asked;
  /// For each rank and node type, where each of that rank's bags starts in `asked`, followed by
  /// where the last one ends. The list is empty if the rank asks for no bags.
  std::vector<std::vector<Buffer<int64_t>>> bag_offsets;

  /// The nodes of a type that any rank asks about, rank after rank. They may repeat.
  Buffer<GlobalId> all_asked(int type) const {
    Buffer<GlobalId> all;
    for (const NodeSet& nodes : asked)
      all.insert(all.end(), nodes[type].begin(), nodes[type].end());
    return all;
  }

  /// How many nodes a rank asks for singly, and how many rows it is sent: those and its bags.
  size_t singles_asked(int rank, int type) const {
    const Buffer<int64_t>& offsets = bag_offsets[rank][type];
    return offsets.empty() ? asked[rank][type].size() : offsets.front();
  }
  size_t rows_asked(int rank, int type) const {
    return singles_asked(rank, type) + std::max<size_t>(1, bag_offsets[rank][type].size()) - 1;
  }
};

/// The nodes that all the ranks together ask this rank about, each listed once. Several ranks or
/// bags may name the same node. Merging them lets this rank compute the node's row once, and add up
/// the gradients that come back for it. `merge_asked` makes this from a route.
struct AskedNodes {
  NodeSet nodes;
  /// `slots[rank][type][i]` is the index in `nodes[type]` of `Route::asked[rank][type][i]`.
  std::vector<std::vector<Buffer<LocalId>>> slots;
};

/// Collective. Tells each holder which nodes and bags this rank wants from it. The nodes of a type
/// must be distinct. `bags` is empty, or has an entry for each node type.
Route make_route(const Graph& graph, Group& group, const NodeSet& nodes, Holder holder,
                 std::span<const Bags> bags = {});

/// The rank that this rank must ask about a node.
inline int holder_of(const Graph& graph, Holder holder, int type, GlobalId node) {
  const Layout& layout = graph.layout();
  if (holder == Holder::kSelf || layout.world_size() == 1) return layout.rank;
  if (holder == Holder::kOwner) return graph.rank_of(type, node);
  return graph.host_of(type, node) * layout.ranks_per_host + layout.local_rank();
}

/// The cheapest holder for data in the mapped partitions: the rank itself if the job has one host,
/// and otherwise a rank on the node's host.
Holder mapped_holder(const Graph& graph);

AskedNodes merge_asked(const Route& route);

/// Collective. Exchanges one message with each rank. If the route's holder is `kSelf`, nothing is
/// sent and the messages come back as they are.
std::vector<Message> send_along(Group& group, const Route& route, std::string_view operation,
                                std::vector<Message> outgoing);

/// Takes the next array from each rank's answer, which has a value for each node of `type` that the
/// rank answers for. Returns the values in the order in which this rank asked about the nodes.
template <typename T>
Buffer<T> take_in_place_order(const Route& route, int type, std::vector<Message>& answers) {
  Buffer<T> values(route.counts[type]);
  for (size_t rank = 0; rank < answers.size(); ++rank) {
    const std::span<const T> theirs = answers[rank].take<T>();
    for (size_t i = 0; i < theirs.size(); ++i) values[route.places[rank][type][i]] = theirs[i];
  }
  return values;
}

}  // namespace squall
