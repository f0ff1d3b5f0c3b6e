// All that Squall asks of an accelerator, beyond what it asks through libtorch. A program links
// one backend: CUDA, none, or the tests' simulation.
#pragma once

#include <memory>
#include <string>

#include "engine/device/elements.h"

namespace squall::backend {

/// The outcome of opening a device.
struct Opened {
  /// Why no device could be opened. If this is not empty, the other members are not set.
  std::string why_not;
  /// The type of device, as libtorch spells it.
  std::string type;
  int index = 0;
  std::string name;
  /// Identifies the physical device: all processes that use it see the same value.
  uint64_t identity = 0;
  int64_t free_bytes = 0;
};

/// Opens the device numbered `wanted`, modulo the number of devices.
Opened open(int wanted);

/// Queues a kernel on the device's default stream, where libtorch queues its own.
void run(int device, const elements::Kernel& kernel);

/// Sums device memory over all ranks, each of which has a device of its own.
class Ring {
 public:
  virtual ~Ring() = default;
  /// Collective. Replaces `values`, which are on the device, by their sum over all ranks. It
  /// returns once the sum is complete, or throws.
  virtual void sum(float* values, int64_t count) = 0;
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
