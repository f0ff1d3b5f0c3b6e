#pragma once

#include <optional>

#include "base/layout.h"
#include "cluster/comm/transport.h"

namespace squall {

/// What the launcher decides for a rank.
struct RankSetup {
  Layout layout;
  Meeting meeting;
  int threads = 1;
  std::optional<int> gpu;
  /// How many times the job has been restarted.
  int attempt = 0;
  bool on_terminal = false;
};

}  // namespace squall
