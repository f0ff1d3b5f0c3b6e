// Who answers for which nodes. A route is worked out once, from ids alone, and can then carry rows
// one way and their gradients the other, on any group.
#pragma once

#include <functional>
#include <vector>

#include "comm/group.h"
#include "graph/graph.h"
#include "kernels/rows.h"

namespace squall {

enum class Holder : uint8_t {
  /// The asking rank, for all its nodes. Nothing is sent.
  kSelf,
  /// A rank of the node's host: enough for mapped data.
  kHost,
  /// The node's owning rank.
  kOwner,
};

struct Route {
  Holder holder = Holder::kSelf;
  /// By type: how many nodes this rank asked about.
  std::vector<int64_t> counts;
  /// By rank and type: the places, among those nodes, of the ones that the rank answers for.
  std::vector<std::vector<Buffer<LocalId>>> places;
  /// By rank: the nodes that it asks this one about.
  std::vector<NodeSet> asked;
};

/// The distinct nodes that a rank is asked about.
struct Wanted {
  NodeSet nodes;
  /// By rank and type: where in `nodes` each of `Route::asked` is.
  std::vector<std::vector<Buffer<LocalId>>> slots;
};

/// Collective. The nodes of a type must be distinct.
Route make_route(const Graph& graph, Group& group, const NodeSet& nodes, Holder holder);

/// The cheapest holder for mapped data.
Holder mapped_holder(const Graph& graph);

Wanted merge_asked(const Route& route);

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

/// Gives `count` rows of `route.asked[rank][type]`, from `first` on, at one width for each type on
/// every rank.
using RowReader = std::function<RowView(int rank, int type, size_t first, size_t count)>;

/// Collective. By type, the rows of the nodes that the route was made for. Those that this rank
/// answers for are not copied.
std::vector<RowView> pull_rows(Group& group, const Route& route, const RowReader& read);

/// Collective. The same, from a row for each wanted node.
std::vector<RowView> pull_wanted(Group& group, const Route& route, const Wanted& wanted,
                                 const std::vector<Matrix>& rows);

/// Collective. Takes a gradient for each of the route's nodes, and returns one for each wanted
/// node, summed in rank order. The `gradients` may be overwritten.
std::vector<RowView> push_rows(Group& group, const Route& route, const Wanted& wanted,
                               const std::vector<Matrix>& gradients);

}  // namespace squall
