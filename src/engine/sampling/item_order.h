// Which items a step takes, and the keys of its other draws. Both follow from the seed and the
// step's index alone. Loaders share them with training, and so draw the same samples.
#pragma once

#include <vector>

#include "base/random.h"

namespace squall {

/// The order in which steps take a run of items. It is shuffled afresh for each pass over them.
struct ItemOrder {
  /// The items have the ordinals [first, first + count), and one pass takes this many `steps`.
  int64_t first = 0, count = 0, steps = 0;
  /// The items of a step. Zero spreads them evenly over the steps.
  int64_t batch = 0;
  /// Whether a step that would get no item takes one even so.
  bool never_empty = false;
  Key key;

  /// The items of one step. `index` counts the run's steps from zero.
  std::vector<int64_t> ordinals(int64_t index) const;
};

/// These three derive the keys of particular draws from the key of the run.
inline Key order_key(Key run, size_t task = 0) {
  return task == 0 ? run.with("order") : run.with("order of a task").with(task);
}

inline Key step_key(Key run, std::string_view purpose, size_t task, int64_t index) {
  const Key key = run.with(purpose).with(index);
  return task == 0 ? key : key.with("task").with(task);
}

inline Key evaluation_key(Key run) { return run.with("evaluation"); }

}  // namespace squall
