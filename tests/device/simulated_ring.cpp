// The ring of the simulated device.
#include <unistd.h>

#include <algorithm>
#include <random>

#include "base/text.h"
#include "simulated_links.h"
#include "simulation.h"

namespace squall::backend {
namespace {

using simulation::Links;
using simulation::reveal;

class SimulatedRing final : public Ring {
 public:
  explicit SimulatedRing(const RingPlace& place) : place_(place), links_(place) {}

  void sum(float* values, int64_t count) override {
    const std::span own(reveal(values), count);
    std::vector all(place_.size, std::vector(own.begin(), own.end()));
    Links::Parcels incoming;
    for (auto& theirs : all) incoming.push_back(std::as_writable_bytes(std::span(theirs)));
    links_.trade(Links::Operation::kSum, Links::Parcels(place_.size, std::as_writable_bytes(own)),
                 incoming);
    std::ranges::fill(own, 0.0F);
    for (const auto& theirs : all) std::ranges::transform(own, theirs, own.begin(), std::plus());
  }

  void exchange(std::span<const Parcel> outgoing, std::span<const Parcel> incoming) override {
    const Links::Parcels out = by_rank(outgoing), in = by_rank(incoming);
    if (out[place_.rank].size() != in[place_.rank].size()) {
      fail("simulated ring: rank {} sends itself {} bytes, and expects {}", place_.rank,
           out[place_.rank].size(), in[place_.rank].size());
    }
    std::ranges::copy(out[place_.rank], in[place_.rank].begin());
    links_.trade(Links::Operation::kExchange, out, in);
  }

  void wait(const Mark& mark) override { mark.wait(); }

 private:
  Links::Parcels by_rank(std::span<const Parcel> parcels) const {
    Links::Parcels result(place_.size);
    for (const auto& [rank, data, bytes] : parcels) {
      ensure(rank >= 0 && rank < place_.size, "a parcel's rank is in the ring");
      ensure(bytes > 0 && result[rank].empty(), "a rank has one parcel, which is not empty");
      result[rank] = {reveal(data), static_cast<size_t>(bytes)};
    }
    return result;
  }

  RingPlace place_;
  Links links_;
};

}  // namespace

std::string new_ring_id() {
  return fmt::format("squall-ring-{}-{}", getpid(), std::random_device()());
}

std::unique_ptr<Ring> join_ring(const RingPlace& place) {
  return std::make_unique<SimulatedRing>(place);
}

}  // namespace squall::backend
