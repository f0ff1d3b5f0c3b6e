// Who answers for which nodes. A route is worked out once, from ids alone, and can then carry rows
// one way and their gradients the other, on any group.
#pragma once

#include <vector>

#include "cluster/comm/group.h"
#include "graph/graph.h"

namespace squall {

enum class Holder : uint8_t {
  /// The asking rank, for all its nodes. Nothing is sent.
  kSelf,
  /// A rank of the node's host: enough for mapped data.
  kHost,
  /// The node's owning rank.
  kOwner,
};

/// Sets of one type's nodes, for each of which only the sum of the rows is wanted. A bag's nodes
/// have one holder.
struct Bags {
  /// Bag i has the nodes [offsets[i], offsets[i + 1]).
  Buffer<int64_t> offsets = {0};
  Buffer<GlobalId> nodes;

  int64_t size() const { return std::ssize(offsets) - 1; }
};

struct Route {
  Holder holder = Holder::kSelf;
  /// By type: how many nodes, and after them bags, this rank asked about.
  std::vector<int64_t> counts;
  /// By rank and type: the places, among those, of the ones that the rank answers for.
  std::vector<std::vector<Buffer<LocalId>>> places;
  /// By rank: the nodes that it asks this one about.
  std::vector<NodeSet> asked;
  /// By rank and type, if it asks for bags: where each starts in `asked`, and the last one's end.
  std::vector<std::vector<Buffer<int64_t>>> bag_offsets;
};

/// The distinct nodes that a rank is asked about.
struct AskedNodes {
  NodeSet nodes;
  /// By rank and type: where in `nodes` each of `Route::asked` is.
  std::vector<std::vector<Buffer<LocalId>>> slots;
};

/// Collective. The nodes of a type must be distinct. Any `bags` are by type.
Route make_route(const Graph& graph, Group& group, const NodeSet& nodes, Holder holder,
                 std::span<const Bags> bags = {});

/// The rank that answers this one for a node.
inline int holder_of(const Graph& graph, Holder holder, int type, GlobalId node) {
  const Layout& layout = graph.layout();
  if (holder == Holder::kSelf || layout.world_size() == 1) return layout.rank;
  if (holder == Holder::kOwner) return graph.rank_of(type, node);
  return graph.host_of(type, node) * layout.ranks_per_host + layout.local_rank();
}

/// The cheapest holder for mapped data.
Holder mapped_holder(const Graph& graph);

AskedNodes merge_asked(const Route& route);

/// Collective. An exchange, skipped where the route sends nothing.
std::vector<Message> send_along(Group& group, const Route& route, std::string_view operation,
                                std::vector<Message> outgoing);

/// Takes from each rank's answer one value for each node of a type, in the order of the asking.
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
