// Which items a step takes, and the keys of its other draws. Loaders share these with training, and
// so draw the same samples.
#pragma once

#include <vector>

#include "base/random.h"

namespace squall {

/// Items that are shuffled together, afresh for each pass.
struct Deck {
  int64_t first = 0, count = 0, steps = 0;
  /// Zero spreads them evenly over the steps.
  int64_t batch = 0;
  bool never_empty = false;
  Key key;

  /// `index` counts the run's steps from zero.
  std::vector<int64_t> ordinals(int64_t index) const;
};

/// These take the run's key.
inline Key order_key(Key run, size_t task = 0) {
  return task == 0 ? run.with("order") : run.with("order of a task").with(task);
}

inline Key step_key(Key run, std::string_view purpose, size_t task, int64_t index) {
  const Key key = run.with(purpose).with(index);
  return task == 0 ? key : key.with("task").with(task);
}

inline Key evaluation_key(Key run) { return run.with("evaluation"); }

}  // namespace squall
