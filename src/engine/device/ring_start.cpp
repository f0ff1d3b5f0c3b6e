// NCCL reports few causes by name, so a failure comes with what is known to cause one on that rank.
// When one rank fails, the others fail too, at their deadline. The cause is therefore taken from
// the rank that failed soonest.
#include "engine/device/ring_start.h"

#include <algorithm>
#include <limits>

#include "base/stopwatch.h"
#include "base/text.h"

namespace squall {
namespace {

/// NCCL takes up to 10 MB for each connection within a host, and makes dozens for eight GPUs.
constexpr uintmax_t kAmpleSharedBytes = uintmax_t{512} << 20;
constexpr double kNever = std::numeric_limits<double>::infinity();

std::string describe(const std::exception& error, const RingStarter& starter) {
  std::string text = split(error.what(), "\n").front();
  if (!text.ends_with('.')) text += '.';
  std::error_code unknown;
  const uintmax_t room = std::filesystem::space(starter.shared_memory, unknown).available;
  if (!unknown && room < kAmpleSharedBytes) {
    text += fmt::format(
        " {} has only {} free, and NCCL may need more: start a container with --shm-size=1g.",
        starter.shared_memory.string(), format_bytes(static_cast<int64_t>(room)));
  }
  if (starter.has_hidden_peers) {
    text +=
        " The ranks of a host do not see one another's GPUs. Under Slurm, give srun "
        "--gpus-per-node in place of "
        "--gpus-per-task, or leave srun out of the script.";
  }
  return text;
}

}  // namespace

StartedRing start_ring(Group& group, const RingStarter& starter) {
  StartedRing started;
  std::string own_reason;
  double failed_after = kNever;
  const auto attempt = [&](const auto& action) {
    const Stopwatch stopwatch;
    try {
      action();
    } catch (const std::exception& error) {
      failed_after = stopwatch.seconds();
      own_reason = describe(error, starter);
    }
  };
  std::string id;
  if (group.rank() == 0) attempt([&] { id = starter.new_id(); });
  id = group.broadcast("ring", id);
  if (!id.empty()) attempt([&] { started.ring = starter.join(id); });

  const std::vector<double> times = group.gather("ring started", std::vector{failed_after});
  const auto first = std::ranges::min_element(times) - times.begin();
  if (times[first] == kNever) return started;
  if (group.rank() != first) own_reason.clear();
  const std::vector<char> told =
      group.gather("why no ring", std::vector(own_reason.begin(), own_reason.end()));
  return {nullptr, fmt::format("on rank {}, {}", first, std::string(told.begin(), told.end()))};
}

}  // namespace squall
