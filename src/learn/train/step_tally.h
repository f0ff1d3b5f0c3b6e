#pragma once

#include "engine/batches/batch.h"
#include "learn/metrics/metrics_file.h"

namespace squall {

/// One rank's figures for a step, or their sums over the ranks. All are doubles, so that they can
/// travel and be summed as one array.
struct StepTally {
  double loss, first_layer_dests, edges, segments, inputs, learnable_inputs;
  /// Since the job began.
  double bytes_sent;
  /// How many ranks have had SIGTERM, SIGUSR1 and SIGPIPE.
  double terminated, warned, cut_off;

  static StepTally of(const SampleSize& size);

  StepTally& operator+=(const StepTally& other);
  /// Collective.
  StepTally summed(Group& group) const;
  StepRecord record() const;
};

}  // namespace squall
