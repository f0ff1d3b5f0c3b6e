#pragma once

#include <functional>

#include "base/layout.h"
#include "cluster/comm/group.h"

namespace squall {

/// Runs `body` as each rank of a job, on threads that talk through Gloo on loopback.
void on_ranks(Layout shape, const std::function<void(const Layout&, const World&)>& body,
              size_t chunk_bytes = Group::kChunkBytes);

}  // namespace squall
