// All that Squall asks of an accelerator, beyond what it asks through libtorch. A program links
// one backend: CUDA, none, or the tests' simulation.
//
// Work is queued on the device's default stream, where libtorch queues its own. No call waits for
// the device unless it says so.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/device/elements.h"
#include "engine/device/opened.h"

namespace squall::simt {
struct Launch;
}

namespace squall::backend {

void run(int device, const elements::Kernel& kernel);
void launch(int device, const simt::Launch& launch);

/// Launches that were recorded once, and are queued again and again at the cost of one.
class Recording {
 public:
  /// What it has queued still runs.
  virtual ~Recording() = default;
  virtual void replay() = 0;
};

/// Queues nothing. When they are replayed, the launches run one after another.
std::unique_ptr<Recording> record(int device, std::span<const simt::Launch> launches);

/// A point in the queue.
class Mark {
 public:
  virtual ~Mark() = default;
  /// Waits until all that was queued before the mark is done.
  virtual void wait() const = 0;
};

std::unique_ptr<Mark> mark(int device);

/// Device memory that goes to one rank, or comes from it.
struct Parcel {
  int rank;
  std::byte* data;
  int64_t bytes;
};

/// Moves device memory between ranks, each of which has a device of its own.
class Ring {
 public:
  virtual ~Ring() = default;
  /// Collective. Queues the replacing of `values` by their sum over all ranks.
  virtual void sum(float* values, int64_t count) = 0;
  /// Collective. Queues an exchange. Each list has at most one parcel for a rank, which may be this
  /// one, and none that is empty. The two sides of a parcel must agree on its size.
  virtual void exchange(std::span<const Parcel> outgoing, std::span<const Parcel> incoming) = 0;
  /// Waits for the mark, but throws if the ring fails, or another rank is silent for too long.
  virtual void wait(const Mark& mark) = 0;
};

/// Makes the id of a new ring. One rank calls this, and every rank passes the result to
/// `join_ring`.
std::string new_ring_id();

struct RingPlace {
  std::string id;
  int device, rank, size;
  /// How long the ranks have to connect.
  int seconds;
};

/// Collective among the ranks of the ring. Connects them to one another.
std::unique_ptr<Ring> join_ring(const RingPlace& place);

}  // namespace squall::backend
