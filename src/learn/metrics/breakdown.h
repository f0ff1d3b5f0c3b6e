#pragma once

#include <span>
#include <string>

#include "formats/files/json.h"
#include "base/stopwatch.h"
#include "cluster/comm/group.h"

namespace squall {

/// Where one rank's time and traffic went, over some steps.
struct Breakdown {
  /// Seconds of the prefetch thread, which overlap the others.
  double sampling = 0, fetching = 0;
  /// Seconds of the training thread. It waits for a batch, or in an exchange.
  double forward = 0, backward = 0, update = 0, waiting = 0;
  int64_t steps = 0, bytes_sent = 0, rounds = 0;
  /// The inputs whose features are on other hosts, and those of them that were in the cache.
  int64_t remote_inputs = 0, cache_hits = 0;

  Breakdown& operator+=(const Breakdown& other);
  Json to_json() const;
};

/// For an average step of an average rank.
std::string describe(std::span<const Breakdown> ranks);

/// Divides a thread's time, and counts its group's traffic.
class Laps {
 public:
  Laps(const Group& group, Breakdown& breakdown) : group_(group), breakdown_(breakdown) {}

  /// Adds the time since the last call to `phase`.
  void end(double Breakdown::* phase);
  /// The same, but what was spent in exchanges counts as waiting.
  void end_work(double Breakdown::* phase);

 private:
  const Group& group_;
  Breakdown& breakdown_;
  Stopwatch stopwatch_;
  double waited_ = group_.seconds_waited();
  int64_t bytes_ = group_.bytes_sent(), rounds_ = group_.rounds();
};

}  // namespace squall
