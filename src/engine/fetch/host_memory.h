#pragma once

#include "base/layout.h"
#include "cluster/comm/group.h"
#include "formats/files/mapping.h"

namespace squall {

/// Zeroed memory that the ranks of a host have in common. It has no name, so it needs no /dev/shm
/// and is freed however the ranks end.
struct HostMemory {
  Mapping mapping;
  /// False on every rank if any rank cannot see the other processes of its host, as when each has a
  /// container of its own. Each rank then has separate memory.
  bool is_shared;
};

/// Collective. All ranks of a host must pass the same `bytes`. Pages cost nothing until they are
/// used.
HostMemory share_on_host(Group& group, const Layout& layout, int64_t bytes);

}  // namespace squall
