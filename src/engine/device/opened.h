// Opening an accelerator. The backend that a program links defines this.
#pragma once

#include <cstdint>
#include <string>

namespace squall::backend {

/// The outcome of opening a device.
struct Opened {
  /// Why no device could be opened. If this is not empty, only `is_present` is also set.
  std::string why_not;
  /// Whether the machine shows signs of a device, even if it cannot be used.
  bool is_present = false;
  /// The type of device, as libtorch spells it.
  std::string type;
  int index = 0;
  std::string name;
  /// Identifies the physical device: all processes that use it see the same value.
  uint64_t identity = 0;
  /// Identifies the card, of which the device may be only a MIG slice.
  uint64_t card = 0;
  int64_t free_bytes = 0;
  /// How many devices this process sees.
  int visible = 0;
};

/// Opens the device numbered `wanted`, modulo the number of devices.
Opened open(int wanted);

}  // namespace squall::backend
