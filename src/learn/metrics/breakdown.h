#pragma once

#include <span>
#include <string>

#include "base/stopwatch.h"
#include "cluster/comm/group.h"
#include "formats/files/json.h"

namespace squall {

/// Where one rank's time and traffic went, over some steps.
struct Breakdown {
  /// Seconds spent by the prefetch thread, which overlap those of the training thread.
  double sampling = 0, fetching = 0;
  /// Seconds spent by the training thread. `waiting` is its time waiting for a batch or in an
  /// exchange.
  double forward = 0, backward = 0, update = 0, waiting = 0;
  int64_t steps = 0, bytes_sent = 0, rounds = 0;
  /// How many inputs had their features on other hosts, and how many of those were in the cache.
  int64_t remote_inputs = 0, cache_hits = 0;

  Breakdown& operator+=(const Breakdown& other);
  Json to_json() const;
};

/// Describes in one line an average step of an average rank.
std::string describe(std::span<const Breakdown> ranks);

/// Charges a thread's time to the phases of a `Breakdown`, and adds its group's traffic there.
class Laps {
 public:
  Laps(const Group& group, Breakdown& breakdown) : group_(group), breakdown_(breakdown) {}

  /// Adds the time since the last call to `phase`.
  void end(double Breakdown::* phase);
  /// Works as `end` does, but the time spent in exchanges is added to `waiting` instead of `phase`.
  void end_work(double Breakdown::* phase);

 private:
  const Group& group_;
  Breakdown& breakdown_;
  Stopwatch stopwatch_;
  double waited_ = group_.seconds_waited();
  int64_t bytes_ = group_.bytes_sent(), rounds_ = group_.rounds();
};

}  // namespace squall
