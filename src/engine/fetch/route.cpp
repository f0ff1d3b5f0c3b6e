// Builds a route in one exchange. A rank groups its nodes and bags by the rank that holds them,
// sends each holder its list, and remembers the place that each item had in the request. A holder
// answers in the order in which it was asked, so the answers need carry no ids: the remembered
// places put them back in order.
#include "engine/fetch/route.h"

#include <numeric>

#include "engine/fetch/id_index.h"

namespace squall {
namespace {

/// Adds one type's nodes and bags to the route, and to the messages for their holders.
void ask(const Graph& graph, int type, std::span<const GlobalId> nodes, const Bags& bags,
         Route& route, std::vector<Message>& outgoing) {
  std::vector<Bags> lists(outgoing.size());
  LocalId place = 0;
  for (const GlobalId node : nodes) {
    const int rank = holder_of(graph, route.holder, type, node);
    route.places[rank][type].push_back(place++);
    lists[rank].nodes.push_back(node);
  }
  for (Bags& list : lists) list.offsets = {std::ssize(list.nodes)};
  for (int64_t bag = 0; bag < bags.size(); ++bag) {
    const auto first = bags.nodes.begin() + bags.offsets[bag];
    const int rank = holder_of(graph, route.holder, type, *first);
    route.places[rank][type].push_back(place++);
    Bags& list = lists[rank];
    list.nodes.insert(list.nodes.end(), first, bags.nodes.begin() + bags.offsets[bag + 1]);
    list.offsets.push_back(std::ssize(list.nodes));
  }
  route.counts.push_back(place);
  for (size_t rank = 0; rank < lists.size(); ++rank) {
    if (lists[rank].size() == 0) lists[rank].offsets.clear();
    outgoing[rank].put_narrow(lists[rank].nodes);
    outgoing[rank].put_narrow(lists[rank].offsets);
  }
}

/// Makes the route of a job with one rank, which answers for all its nodes in the order given.
Route route_alone(const NodeSet& nodes, Holder holder) {
  Route route{holder, {}, {{}}, {nodes}, {std::vector<Buffer<int64_t>>(nodes.size())}};
  for (const Buffer<GlobalId>& some : nodes) {
    route.counts.push_back(std::ssize(some));
    Buffer<LocalId>& places = route.places[0].emplace_back(some.size());
    std::iota(places.begin(), places.end(), 0);
  }
  return route;
}

}  // namespace

Holder mapped_holder(const Graph& graph) {
  return graph.layout().hosts == 1 ? Holder::kSelf : Holder::kHost;
}

std::vector<Message> send_along(Group& group, const Route& route, std::string_view operation,
                                std::vector<Message> outgoing) {
  return route.holder == Holder::kSelf ? std::move(outgoing)
                                       : group.exchange(operation, std::move(outgoing));
}

Route make_route(const Graph& graph, Group& group, const NodeSet& nodes, Holder holder,
                 std::span<const Bags> bags) {
  if (group.size() == 1 && bags.empty()) return route_alone(nodes, holder);
  const int types = static_cast<int>(nodes.size());
  Route route{holder, {}, {static_cast<size_t>(group.size()), std::vector<Buffer<LocalId>>(types)}};
  std::vector<Message> outgoing(group.size());
  const Bags none;
  for (int type = 0; type < types; ++type)
    ask(graph, type, nodes[type], bags.empty() ? none : bags[type], route, outgoing);
  for (Message& message : send_along(group, route, "route", std::move(outgoing))) {
    route.bag_offsets.emplace_back();
    for (Buffer<GlobalId>& asked : route.asked.emplace_back(types)) {
      asked = message.take_narrow<GlobalId>();
      route.bag_offsets.back().push_back(message.take_narrow<int64_t>());
    }
  }
  return route;
}

AskedNodes merge_asked(const Route& route) {
  const size_t types = route.counts.size();
  AskedNodes merged{NodeSet(types), {route.asked.size(), std::vector<Buffer<LocalId>>(types)}};
  for (size_t type = 0; type < types; ++type) {
    if (route.asked.size() == 1 && route.bag_offsets[0][type].empty()) {
      // A single rank without bags names each node once, so there is nothing to merge.
      merged.nodes[type] = route.asked[0][type];
      merged.slots[0][type] = route.places[0][type];
      continue;
    }
    NodeIndex index;
    for (size_t rank = 0; rank < route.asked.size(); ++rank) {
      merged.slots[rank][type] = index.add(route.asked[rank][type]);
    }
    merged.nodes[type] = std::move(index).release();
  }
  return merged;
}

}  // namespace squall
