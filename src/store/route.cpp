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
  /// By rank: its rows, type after type.
  std::vector<Buffer<std::byte>> received;
  std::vector<size_t> taken = std::vector<size_t>(received.size());
  std::vector<std::shared_ptr<const void>> local;

  float* take(int rank, size_t floats) {
    const size_t start = std::exchange(taken[rank], taken[rank] + floats);
    ensure(taken[rank] * sizeof(float) <= received[rank].size(),
           "a rank sends the rows that are due");
    return reinterpret_cast<float*>(received[rank].data()) + start;
  }
};

/// Sends every other rank a row for each of `lists[rank][type]`, straight from where `read` has it.
template <typename Lists>
std::shared_ptr<Backing> send_rows(Group& group, const Route& route, std::string_view operation,
                                   const Lists& lists, const std::vector<int64_t>& widths,
                                   const RowReader& read) {
  if (route.holder == Holder::kSelf)
    return std::make_shared<Backing>(std::vector<Buffer<std::byte>>(group.size()));
  std::vector<uint64_t> sizes(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    for (size_t type = 0; type < widths.size(); ++type)
      sizes[rank] += lists[rank][type].size() * widths[type] * sizeof(float);
  }
  const auto fill = [&](int rank, size_t offset, std::span<std::byte> chunk) {
    for (int type = 0; !chunk.empty(); ++type) {
      const size_t row_bytes = widths[type] * sizeof(float),
                   bytes = lists[rank][type].size() * row_bytes;
      if (offset >= bytes) {
        offset -= bytes;
        continue;
      }
      const size_t first = offset / row_bytes,
                   last = (std::min(bytes, offset + chunk.size()) - 1) / row_bytes;
      offset %= row_bytes;
      const RowView rows = read(rank, type, first, last + 1 - first);
      for (const float* row : rows.rows) {
        const size_t length = std::min(row_bytes - offset, chunk.size());
        std::memcpy(chunk.data(),
                    reinterpret_cast<const std::byte*>(row) + std::exchange(offset, 0), length);
        chunk = chunk.subspan(length);
      }
    }
  };
  return std::make_shared<Backing>(group.stream(operation, sizes, fill));
}

RowView rows_at(const Matrix& matrix, std::span<const LocalId> places) {
  RowView view{{}, matrix.width, matrix.owner};
  for (const LocalId place : places) view.rows.push_back(matrix.row(place));
  return view;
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
  std::vector<RowView> local, views;
  std::vector<int64_t> widths;
  for (int type = 0; type < std::ssize(route.counts); ++type) {
    widths.push_back(
        local.emplace_back(read(group.rank(), type, 0, route.asked[group.rank()][type].size()))
            .width);
  }
  const auto backing = send_rows(group, route, "pull rows", route.asked, widths, read);
  for (size_t type = 0; type < local.size(); ++type) {
    const RowView& own = local[type];
    backing->local.push_back(own.owner);
    RowView& view =
        views.emplace_back(Buffer<const float*>(route.counts[type]), own.width, backing);
    for (int rank = 0; rank < group.size(); ++rank) {
      const Buffer<LocalId>& places = route.places[rank][type];
      const float* sent =
          rank == group.rank() ? nullptr : backing->take(rank, places.size() * own.width);
      for (size_t i = 0; i < places.size(); ++i) {
        view.rows[places[i]] = rank == group.rank() ? own.rows[i] : sent + i * own.width;
      }
    }
  }
  return views;
}

std::vector<RowView> pull_wanted(Group& group, const Route& route, const Wanted& wanted,
                                 const std::vector<Matrix>& rows) {
  return pull_rows(group, route, [&](int rank, int type, size_t first, size_t count) {
    return rows_at(rows[type], std::span(wanted.slots[rank][type]).subspan(first, count));
  });
}

std::vector<RowView> push_rows(Group& group, const Route& route, const Wanted& wanted,
                               const std::vector<Matrix>& gradients) {
  std::vector<int64_t> widths;
  for (const Matrix& gradient : gradients) widths.push_back(gradient.width);
  const auto read = [&](int rank, int type, size_t first, size_t count) {
    return rows_at(gradients[type], std::span(route.places[rank][type]).subspan(first, count));
  };
  const auto backing = send_rows(group, route, "push rows", route.places, widths, read);

  std::vector<RowView> sums;
  for (size_t type = 0; type < gradients.size(); ++type) {
    const Matrix& own = gradients[type];
    backing->local.push_back(own.owner);
    // A node's first gradient stays where it is, and later ones are added to it.
    Buffer<float*> rows(wanted.nodes[type].size(), nullptr);
    for (int rank = 0; rank < group.size(); ++rank) {
      const Buffer<LocalId>& slots = wanted.slots[rank][type];
      float* sent = rank == group.rank() ? nullptr : backing->take(rank, slots.size() * own.width);
      for (size_t i = 0; i < slots.size(); ++i) {
        float* row =
            rank == group.rank() ? own.row(route.places[rank][type][i]) : sent + i * own.width;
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
