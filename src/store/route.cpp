#include "store/route.h"

#include "kernels/simd.h"
#include "store/id_index.h"

namespace squall {
namespace {

int holder_of(const Graph& graph, Holder holder, int type, GlobalId node) {
  const Layout& layout = graph.layout();
  if (holder == Holder::kSelf || layout.world_size() == 1) return layout.rank;
  if (holder == Holder::kOwner) return graph.rank_of(type, node);
  return graph.host_of(type, node) * layout.ranks_per_host + layout.local_rank();
}

/// What the rows of a view point into.
struct Backing {
  std::vector<Message> messages;
  std::vector<std::shared_ptr<const void>> local;
};

}  // namespace

Holder mapped_holder(const Graph& graph) {
  return graph.layout().hosts == 1 ? Holder::kSelf : Holder::kHost;
}

std::vector<Message> send_along(Group& group, const Route& route, std::string_view operation,
                                std::vector<Message> outgoing) {
  return route.holder == Holder::kSelf ? std::move(outgoing)
                                       : group.exchange(operation, std::move(outgoing));
}

Route make_route(const Graph& graph, Group& group, const NodeSet& nodes, Holder holder) {
  const int types = static_cast<int>(nodes.size());
  Route route{holder, {}, {static_cast<size_t>(group.size()), std::vector<Buffer<LocalId>>(types)}};
  std::vector<Message> outgoing(group.size());
  for (int type = 0; type < types; ++type) {
    route.counts.push_back(std::ssize(nodes[type]));
    for (LocalId place = 0; place < std::ssize(nodes[type]); ++place) {
      route.places[holder_of(graph, holder, type, nodes[type][place])][type].push_back(place);
    }
    for (int rank = 0; rank < group.size(); ++rank) {
      const Buffer<LocalId>& places = route.places[rank][type];
      std::ranges::transform(places, outgoing[rank].add<GlobalId>(places.size()).begin(),
                             [&](LocalId place) { return nodes[type][place]; });
    }
  }
  for (Message& message : send_along(group, route, "route", std::move(outgoing))) {
    for (Buffer<GlobalId>& asked : route.asked.emplace_back(types)) {
      const auto ids = message.take<GlobalId>();
      asked.assign(ids.begin(), ids.end());
    }
  }
  return route;
}

Wanted merge_asked(const Route& route) {
  const size_t types = route.counts.size();
  Wanted wanted{NodeSet(types), {route.asked.size(), std::vector<Buffer<LocalId>>(types)}};
  for (size_t type = 0; type < types; ++type) {
    NodeIndex index;
    for (size_t rank = 0; rank < route.asked.size(); ++rank) {
      wanted.slots[rank][type] = index.add(route.asked[rank][type]);
    }
    wanted.nodes[type] = std::move(index).release();
  }
  return wanted;
}

std::vector<RowView> pull_rows(Group& group, const Route& route, const RowReader& read) {
  const int types = static_cast<int>(route.counts.size());
  std::vector<Message> outgoing(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    for (int type = 0; type < types && rank != group.rank(); ++type) {
      const RowView rows = read(rank, type);
      rows.copy_to(outgoing[rank].add<float>(rows.size() * rows.width).data());
    }
  }
  const auto backing =
      std::make_shared<Backing>(send_along(group, route, "pull rows", std::move(outgoing)));

  std::vector<RowView> views;
  for (int type = 0; type < types; ++type) {
    const RowView own = read(group.rank(), type);
    backing->local.push_back(own.owner);
    RowView& view =
        views.emplace_back(Buffer<const float*>(route.counts[type]), own.width, backing);
    for (int rank = 0; rank < group.size(); ++rank) {
      const Buffer<LocalId>& places = route.places[rank][type];
      const float* sent =
          rank == group.rank() ? nullptr : backing->messages[rank].take<float>().data();
      for (size_t i = 0; i < places.size(); ++i) {
        view.rows[places[i]] = sent == nullptr ? own.rows[i] : sent + i * own.width;
      }
    }
  }
  return views;
}

std::vector<RowView> pull_wanted(Group& group, const Route& route, const Wanted& wanted,
                                 const std::vector<Matrix>& rows) {
  return pull_rows(group, route, [&](int rank, int type) {
    RowView view{{}, rows[type].width, rows[type].owner};
    for (const LocalId slot : wanted.slots[rank][type]) view.rows.push_back(rows[type].row(slot));
    return view;
  });
}

std::vector<RowView> push_rows(Group& group, const Route& route, const Wanted& wanted,
                               const std::vector<Matrix>& gradients) {
  std::vector<Message> outgoing(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    for (size_t type = 0; type < gradients.size() && rank != group.rank(); ++type) {
      const Matrix& gradient = gradients[type];
      const Buffer<LocalId>& places = route.places[rank][type];
      float* out = outgoing[rank].add<float>(places.size() * gradient.width).data();
      for (const LocalId place : places)
        out = std::copy_n(gradient.row(place), gradient.width, out);
    }
  }
  const auto backing =
      std::make_shared<Backing>(send_along(group, route, "push rows", std::move(outgoing)));

  std::vector<RowView> sums;
  for (size_t type = 0; type < gradients.size(); ++type) {
    const Matrix& own = gradients[type];
    backing->local.push_back(own.owner);
    // A node's first gradient stays where it is, and later ones are added to it.
    Buffer<float*> rows(wanted.nodes[type].size(), nullptr);
    for (int rank = 0; rank < group.size(); ++rank) {
      const Buffer<LocalId>& slots = wanted.slots[rank][type];
      float* sent = rank == group.rank() ? nullptr : backing->messages[rank].take<float>().data();
      for (size_t i = 0; i < slots.size(); ++i) {
        float* row = sent == nullptr ? own.row(route.places[rank][type][i]) : sent + i * own.width;
        if (rows[slots[i]] == nullptr) {
          rows[slots[i]] = row;
        } else {
          simd::add_scaled(rows[slots[i]], row, 1, own.width);
        }
      }
    }
    sums.push_back({{rows.begin(), rows.end()}, own.width, backing});
  }
  return sums;
}

}  // namespace squall
