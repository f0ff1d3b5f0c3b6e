#pragma once

#include "base/layout.h"
#include "formats/files/mapping.h"
#include "cluster/comm/group.h"

namespace squall {

/// Zeroed memory that the ranks of a host have in common. It has no name, so it needs no /dev/shm
/// and is gone however they end.
struct HostMemory {
  Mapping mapping;
  /// False, on all ranks alike, if some cannot see the others' processes, as when each has a
  /// container of its own. Then each has separate memory.
  bool is_shared;
};

/// Collective. `bytes` is the same throughout a host. Pages cost nothing until they are used.
HostMemory share_on_host(Group& group, const Layout& layout, int64_t bytes);

}  // namespace squall
