#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace squall {

/// The cores that this process is bound to or, under a quota of CPU time, as many of them as it can
/// keep busy.
std::vector<int> usable_cores();

struct RankGpus {
  std::string host;
  std::vector<std::string> visible;
};

struct DevicePlan {
  /// For each rank, the index of its GPU among those that it sees. It is unset if it sees none.
  std::vector<std::optional<int>> devices;
  /// Whether the ranks use NCCL, which needs a separate card for each. Otherwise all use Gloo.
  bool nccl = false;
  /// Why NCCL cannot be used. It is empty if NCCL can be, or if no rank sees a GPU.
  std::string reason;
};

/// Gives each rank the least used of the GPUs that it sees. That serves both when a rank sees all
/// of its host's GPUs and when it sees only its own.
DevicePlan plan_devices(std::span<const RankGpus> ranks);

}  // namespace squall
