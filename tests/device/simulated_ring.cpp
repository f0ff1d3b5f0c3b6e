// The ring of the simulated device. Its operations are queued like other work, and another rank
// that needs one counts as waiting for it: a thread of the ring then runs the stream that far.
// Otherwise a rank that blocks elsewhere, with an operation queued, would hold up the others for
// ever.
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "base/text.h"
#include "simulated_counts.h"
#include "simulated_links.h"
#include "simulated_streams.h"
#include "simulation.h"

namespace squall::backend {
namespace {

using namespace simulation;

constexpr int kSilentSeconds = 300;

void add_up(Links& links, int ranks, std::span<float> own) {
  std::vector all(ranks, std::vector(own.begin(), own.end()));
  Links::Parcels incoming;
  for (auto& theirs : all) incoming.push_back(std::as_writable_bytes(std::span(theirs)));
  links.trade(Links::Operation::kSum, Links::Parcels(ranks, std::as_writable_bytes(own)), incoming);
  std::ranges::fill(own, 0.0F);
  for (const auto& theirs : all) std::ranges::transform(own, theirs, own.begin(), std::plus());
}

class SimulatedRing final : public Ring {
 public:
  explicit SimulatedRing(const RingPlace& place)
      : place_(place),
        links_(std::make_shared<Links>(place, std::max(place.seconds, kSilentSeconds))),
        answerer_([this](const std::stop_token& stop) { answer(stop); }) {}

  /// As with NCCL, the operations that are still queued are lost.
  ~SimulatedRing() override {
    answerer_.request_stop();
    links_->cut();
  }

  void sum(float* values, int64_t count) override {
    const std::span own(reveal(values), count);
    counts.ring_bytes += count * int64_t{sizeof(float)} * 2 * (place_.size - 1) / place_.size;
    queue([own, ranks = place_.size](Links& links) { add_up(links, ranks, own); });
  }

  void exchange(std::span<const Parcel> outgoing, std::span<const Parcel> incoming) override {
    const Links::Parcels out = by_rank(outgoing), in = by_rank(incoming);
    const int self = place_.rank;
    if (out[self].size() != in[self].size()) {
      fail("simulated ring: rank {} sends itself {} bytes, and expects {}", self, out[self].size(),
           in[self].size());
    }
    for (const Parcel& parcel : outgoing)
      counts.ring_bytes += parcel.rank == self ? 0 : parcel.bytes;
    queue([out, in, self](Links& links) {
      std::ranges::copy(out[self], in[self].begin());
      links.trade(Links::Operation::kExchange, out, in);
    });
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

  void queue(const std::function<void(Links&)>& operation) {
    const DeviceWork own;
    count_call(1);
    const std::lock_guard lock(mutex_);
    queued_.push_back(enqueue(kDefaultStream, [operation, weak = std::weak_ptr(links_)] {
      if (const auto links = weak.lock()) operation(*links);
    }));
    has_queued_.notify_one();
  }

  void answer(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const DeviceWork own;
      std::unique_lock lock(mutex_);
      if (!has_queued_.wait(lock, stop, [&] { return !queued_.empty(); })) return;
      const Point next = queued_.front();
      if (is_reached(next)) {
        queued_.pop_front();
        continue;
      }
      lock.unlock();
      if (links_->is_awaited() && !stop.stop_requested()) advance(next);
    }
  }

  RingPlace place_;
  std::shared_ptr<Links> links_;
  std::mutex mutex_;
  std::condition_variable_any has_queued_;
  /// The point after each operation that may not have run yet.
  std::deque<Point> queued_;
  std::jthread answerer_;
};

}  // namespace

std::string new_ring_id() {
  return fmt::format("squall-ring-{}-{}", getpid(), std::random_device()());
}

std::unique_ptr<Ring> join_ring(const RingPlace& place) {
  return std::make_unique<SimulatedRing>(place);
}

}  // namespace squall::backend
