// What the options on GPUs choose between.
#pragma once

#include <cstdint>

namespace squall {

enum class DeviceChoice : uint8_t { kAuto, kCpu, kCuda };
enum class Collectives : uint8_t { kAuto, kGloo, kNccl };
/// Whether a device uses floats of 16 bits for something.
enum class Precision : bool { kFull, kHalf };

}  // namespace squall
