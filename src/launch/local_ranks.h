#pragma once

#include <functional>
#include <string>
#include <vector>

namespace squall {

/// What a rank needs from its launcher. The descriptors are open in the rank's process.
struct RankSetup {
  int rank = 0;
  /// On loopback. Rank 0 is given the `listener` for it.
  int port = 0;
  int listener = -1;
  /// For `report_uncaught_to`.
  int report = -1;
};

using RankArguments = std::function<std::vector<std::string>(const RankSetup&)>;

/// Runs this program once for each rank, and waits. When one fails the others are ended, and the
/// first cause is thrown. If this process dies, the kernel ends the ranks.
void run_local_ranks(int count, const RankArguments& arguments);

}  // namespace squall
