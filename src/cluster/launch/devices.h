#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace squall {

/// The GPUs that this process may use, in CUDA's order: their UUIDs, or where the driver gives
/// none, their entries in CUDA_VISIBLE_DEVICES.
std::vector<std::string> visible_gpus();

/// The cores that this process is bound to.
std::vector<int> usable_cores();

struct RankGpus {
  std::string host;
  std::vector<std::string> visible;
};

struct DevicePlan {
  /// By rank: an index among its visible GPUs, if it has any.
  std::vector<std::optional<int>> devices;
  /// NCCL needs a GPU of its own for every rank. Otherwise all use Gloo.
  bool nccl = false;
  /// Why not, if there are GPUs at all.
  std::string reason;
};

/// Gives each rank the least used of the GPUs that it sees. That serves both when a rank sees all
/// of its host's GPUs and when it sees only its own.
DevicePlan plan_devices(std::span<const RankGpus> ranks);

}  // namespace squall
