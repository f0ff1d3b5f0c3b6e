#include "engine/supply/deliveries.h"

#include <numeric>

#include "engine/kernels/tensors.h"
#include "engine/program/operations.h"

namespace squall {
namespace {

/// Where each row that this rank sends starts among the nodes that are asked for, and their end.
Buffer<int32_t> starts_of_rows(const Route& route, int type) {
  Buffer<int32_t> starts;
  int64_t earlier = 0;
  for (int rank = 0; rank < std::ssize(route.asked); ++rank) {
    const Buffer<int64_t>& bags = route.bag_offsets[rank][type];
    for (size_t i = 0; i < route.singles_asked(rank, type); ++i)
      starts.push_back(static_cast<int32_t>(earlier + i));
    for (size_t i = 0; i + 1 < bags.size(); ++i)
      starts.push_back(static_cast<int32_t>(earlier + bags[i]));
    earlier += std::ssize(route.asked[rank][type]);
  }
  starts.push_back(static_cast<int32_t>(earlier));
  return starts;
}

Shares shares_of(const Route& route, int type) {
  Shares shares;
  for (int rank = 0; rank < std::ssize(route.asked); ++rank) {
    shares.sent.push_back(static_cast<int64_t>(route.rows_asked(rank, type)));
    shares.received.push_back(std::ssize(route.places[rank][type]));
  }
  return shares;
}

}  // namespace

Value deliver(Tape& tape, Peers& peers, const Delivery& delivery, const Value& held,
              const List& picks) {
  Wiring wiring{{picks.count}, {picks.count}};
  if (delivery.starts) {
    const RunWiring runs =
        wire_runs(tape.program, {delivery.starts->count, delivery.starts->items, picks, held.rows});
    wiring = picks.items ? runs.from_sources : runs.from_edges;
  } else if (picks.items) {
    wiring = wire_picks(tape.program, picks, held.rows);
  }
  if (!delivery.shares) return picks.items ? taped::pick_in_place(tape, held, wiring) : held;
  const Value arrived = peers.exchange(tape, taped::gather(tape, held, wiring),
                                       delivery.arrival.back.rows, delivery.shares);
  return taped::pick_in_place(tape, arrived, delivery.arrival);
}

Delivery feed_route(Program& program, Feeds& feeds, const Peers& peers, int type, bool has_bags,
                    const std::function<const Route&()>& route) {
  if (peers.size() == 1) return {};
  Delivery delivery{.shares = [=] { return shares_of(route(), type); }};
  const List places = feeds.list([=] {
    return route().places |
           std::views::transform([=](const auto& by_type) { return std::span(by_type[type]); });
  });
  delivery.arrival = wire_pairs(invert(program, places, places.count), places);
  if (!has_bags) return delivery;
  const Extent rows = feeds.count([=] {
    const std::vector<int64_t> sent = shares_of(route(), type).sent;
    return std::reduce(sent.begin(), sent.end());
  });
  delivery.starts = {feeds.list([=] { return starts_of_rows(route(), type); }).items, rows};
  return delivery;
}

DeviceRoutes::DeviceRoutes(Program& program, Peers& peers, const Layout& layout, int64_t most)
    : program_(program),
      peers_(peers),
      layout_(layout),
      stride_(most * (layout.ranks_per_host + 1)),
      starts_(program.allocate(stride_)),
      all_starts_(program.allocate(stride_ * layout.ranks_per_host)) {}

DeviceRoutes::Found DeviceRoutes::find_holders(const List& slots, int64_t copied,
                                               bool keeps_own) const {
  const auto list = [&] { return List{program_.allocate(slots.count.bound), slots.count}; };
  const Found found{list(), list(), list(), list()};
  program_.add(blocks_for_threads(slots.count.bound), [=, layout = layout_](Access& access) {
    return simt::FindHolders{access.read(slots.items),
                             access.count(slots.count),
                             static_cast<int32_t>(copied),
                             layout.ranks_per_host,
                             keeps_own ? layout.local_rank() : -1,
                             access.write(found.own.items),
                             access.write(found.staged.items),
                             access.write(found.asked.items),
                             access.write(found.holders.items)};
  });
  return found;
}

int DeviceRoutes::ask(const Found& found) {
  const int gpus = layout_.ranks_per_host;
  const Extent slots = found.asked.count;
  const Region starts = starts_.part(std::ssize(asked_) * (gpus + 1), gpus + 1);
  const Extent requests{slots.bound, starts.part(gpus, 1)};
  const List rows{program_.allocate(slots.bound), requests},
      slot_of_request{program_.allocate(slots.bound), requests},
      request_of_slot{program_.allocate(slots.bound), slots};
  const auto make = [=](Access& access) {
    return simt::Requests{access.read(found.asked.items),
                          access.read(found.holders.items),
                          access.count(slots),
                          gpus,
                          access.write(rows.items),
                          access.write(slot_of_request.items),
                          access.write(request_of_slot.items),
                          access.share(starts)};
  };
  pending_.push_back({gpus * slots.bound, make});
  asked_.push_back({rows, wire_pairs(request_of_slot, slot_of_request)});
  return static_cast<int>(asked_.size()) - 1;
}

void DeviceRoutes::count() {
  if (asked_.empty()) return;
  add_scan(program_, pending_, Scans::kApart);
  peers_.add_gathering(program_, starts_, all_starts_, layout_.rank - layout_.local_rank(),
                       layout_.ranks_per_host);
  program_.add_action([all = all_starts_, known = known_, &peers = peers_,
                       &device = program_.device()](Access& access) {
    return [=, &peers, &device, there = access.read(all)] {
      const at::Tensor here = pinned_tensor({there.size}, at::kInt);
      here.copy_(device_bytes(device, there.data, all.bytes).view(at::kInt), /*non_blocking=*/true);
      peers.wait(*backend::mark(device.facts.index));
      known->assign(here.data_ptr<int32_t>(), here.data_ptr<int32_t>() + there.size);
    };
  });
}

Delivery DeviceRoutes::send_requests(int route, int64_t bound) {
  const int64_t first = int64_t{route} * (layout_.ranks_per_host + 1);
  const SharesOf requests = [=, layout = layout_, stride = stride_, known = known_] {
    const auto asked = [&](int by, int of) {
      return (*known)[by * stride + first + of + 1] - (*known)[by * stride + first + of];
    };
    Shares shares{std::vector<int64_t>(layout.world_size()),
                  std::vector<int64_t>(layout.world_size())};
    for (int gpu = 0, self = layout.local_rank(); gpu < layout.ranks_per_host; ++gpu) {
      shares.sent[layout.rank - self + gpu] = asked(self, gpu);
      shares.received[layout.rank - self + gpu] = asked(gpu, self);
    }
    return shares;
  };
  const Extent count = program_.counted(bound);
  const List wanted{program_.allocate(count.bound), count};
  program_.add(1,
               [=, layout = layout_, stride = static_cast<int32_t>(stride_),
                starts = all_starts_.from_byte(first * int64_t{sizeof(int32_t)})](Access& access) {
                 return simt::CountRequests{access.read(starts), stride, layout.ranks_per_host,
                                            layout.local_rank(), access.write(count.stored)};
               });
  peers_.add_exchange(program_, asked_[route].rows.items, wanted.items, sizeof(int32_t), requests);
  return {.wanted = wanted,
          .shares = [=] { return requests().reversed(); },
          .arrival = asked_[route].arrival};
}

}  // namespace squall
