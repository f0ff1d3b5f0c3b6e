// Starting a ring on all ranks or on none.
#pragma once

#include <filesystem>
#include <functional>

#include "cluster/comm/group.h"
#include "engine/device/backend.h"

namespace squall {

/// How one rank starts a ring.
struct RingStarter {
  std::function<std::string()> new_id;
  std::function<std::unique_ptr<backend::Ring>(const std::string& id)> join;
  /// Whether some rank cannot see the GPUs of the other ranks of its host.
  bool has_hidden_peers = false;
  std::filesystem::path shared_memory = "/dev/shm";
};

struct StartedRing {
  std::unique_ptr<backend::Ring> ring;
  /// If there is no ring: why, and what may help. It is the same on all ranks.
  std::string why_not;
};

/// Collective. If the ring fails to start on any rank, all go without it.
StartedRing start_ring(Group& group, const RingStarter& starter);

}  // namespace squall
