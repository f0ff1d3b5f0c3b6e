#pragma once

#include <optional>

#include "cluster/comm/group.h"
#include "config/device_choices.h"
#include "engine/device/backend.h"

namespace squall {

struct DeviceRequest {
  DeviceChoice device = DeviceChoice::kAuto;
  Collectives collectives = Collectives::kAuto;
  /// The GPU that the launcher chose, if it saw any.
  std::optional<int> index;
  int local_rank = 0;
  /// How long the ranks have to connect.
  int seconds = 60;
};

/// The accelerator that one rank computes on.
struct Device {
  backend::Opened facts;
  /// What was free at the start, divided among the ranks that use it.
  int64_t share_bytes = 0;
  /// Unset if gradients go through the host.
  std::unique_ptr<backend::Ring> ring;
};

/// Collective. All ranks get a device, or else none does and they compute on the CPU. It becomes
/// the calling thread's current device.
std::unique_ptr<Device> choose_device(Group& group, const DeviceRequest& request);

}  // namespace squall
