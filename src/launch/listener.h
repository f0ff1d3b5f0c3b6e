#pragma once

#include "base/files.h"

namespace squall {

inline constexpr const char* kLoopback = "127.0.0.1";

struct Listener {
  Descriptor socket;
  int port;
};

/// The kernel picks a free port, which stays taken, so two jobs never meet.
Listener listen_on_loopback();

}  // namespace squall
