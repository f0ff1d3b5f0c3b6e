// All that Squall asks of an accelerator, beyond what it asks through libtorch. A program links
// one backend: CUDA, none, or the tests' simulation.
#pragma once

#include <memory>
#include <string>

#include "engine/device/elements.h"

namespace squall::backend {

struct Opened {
  /// If this is set, nothing else is.
  std::string why_not;
  /// The device, as libtorch spells it.
  std::string type;
  int index = 0;
  std::string name;
  /// The same in all processes that use this device.
  uint64_t identity = 0;
  int64_t free_bytes = 0;
};

/// Opens device `wanted`, counting round if there are fewer.
Opened open(int wanted);

/// Queues a kernel on the device's default stream, where libtorch queues its own.
void run(int device, const elements::Kernel& kernel);

/// Sums device memory over all ranks, each of which has a device of its own.
class Ring {
 public:
  virtual ~Ring() = default;
  /// Collective. Returns once the sum is there, or fails.
  virtual void sum(float* values, int64_t count) = 0;
};

/// What one rank makes and all pass to `join_ring`.
std::string new_ring_id();

struct RingPlace {
  std::string id;
  int device, rank, size;
  /// How long the ranks have to connect.
  int seconds;
};

/// Collective.
std::unique_ptr<Ring> join_ring(const RingPlace& place);

}  // namespace squall::backend
