// Makes the steps of a run ahead of their use, on one thread or several.
//
// Making a step is collective, so each thread has a group of its own. Of n threads, the k-th makes
// every n-th step from the k-th on. All ranks have the same n, so the same threads meet for a step.
// What a step holds depends only on its index, and so not on n.
#pragma once

#include <exception>

#include "base/parallel.h"
#include "base/prefetcher.h"
#include "cluster/comm/group.h"

namespace squall {

/// One for each prefetch thread.
using PrefetchGroups = std::vector<std::unique_ptr<Group>>;

/// Collective. For a job on a device, adds groups until there is one for each of the rank's
/// `threads` but the one that trains. The rank with the fewest decides, and there is a cap.
void add_prefetch_groups(const World& world, int threads, PrefetchGroups& groups);

template <typename Item>
class StepQueue {
 public:
  /// Collective, on the group that it is given. Several threads may call it at once.
  using Make = std::function<Item(Group&, int64_t index)>;

  /// Makes the steps [first, end). A lone thread is up to two steps ahead, and each of several
  /// threads is one ahead.
  StepQueue(PrefetchGroups& groups, int64_t first, int64_t end, Make make)
      : groups_(groups), make_(std::move(make)) {
    const int64_t stride = std::ssize(groups);
    for (int64_t lane = 0; lane < stride; ++lane) {
      lanes_.emplace_back(1, [=, this, &group = *groups[lane]](const auto& outlet) {
        // The cores belong to the thread that trains, and to the other lanes.
        loop_threads() = 1;
        for (int64_t index = first + lane; index < end; index += stride) {
          if (stride > 1 && !outlet.wait_for_room()) return;
          if (!outlet.offer(make_(group, index))) return;
        }
      });
    }
  }
  StepQueue(const StepQueue&) = delete;
  StepQueue& operator=(const StepQueue&) = delete;

  /// Waits for the threads. After an error, ranks may have stopped at different steps, and two may
  /// each wait for a thread of the other that has ended. So, if an exception is under way, each
  /// group is closed and set to null as soon as its thread ends.
  ~StepQueue() {
    for (Prefetcher<Item>& lane : lanes_) lane.leave();
    const bool has_failed = std::uncaught_exceptions() > exceptions_before_;
    for (bool is_busy = has_failed && lanes_.size() > 1; std::exchange(is_busy, false);) {
      for (size_t lane = 0; lane < lanes_.size(); ++lane) {
        if (lanes_[lane].wait_for_end(0.01)) {
          groups_[lane].reset();
        } else {
          is_busy = true;
        }
      }
    }
  }

  /// Gives the next step, or throws what making it threw.
  Item next() {
    std::optional<Item> item = lanes_[taken_++ % lanes_.size()].next();
    if (!item) fail("a step beyond the last was asked for");
    return std::move(*item);
  }

  /// Waits until the threads are as far ahead as they may be, and throws what any threw. Ranks that
  /// stop before the end must do this after the same step.
  void settle() {
    for (size_t i = 0; i < lanes_.size(); ++i) lanes_[(taken_ + i) % lanes_.size()].settle();
  }

 private:
  PrefetchGroups& groups_;
  const Make make_;
  const int exceptions_before_ = std::uncaught_exceptions();
  size_t taken_ = 0;
  std::deque<Prefetcher<Item>> lanes_;
};

}  // namespace squall
