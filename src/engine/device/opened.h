// Opening an accelerator. The backend that a program links defines this.
#pragma once

#include <cstdint>
#include <string>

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

}  // namespace squall::backend
