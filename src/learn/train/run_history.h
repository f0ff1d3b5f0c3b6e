// What follows from a run's validation scores: when to stop, and which checkpoints to keep.
#pragma once

#include "learn/checkpoint/checkpoint_info.h"
#include "learn/plan/plan.h"

namespace squall {

inline constexpr double kWorstMerit = -1e300;

/// The selecting score, signed so that more is better. One that is undefined is worse than any
/// other, and rises with the step. So it never stops a run, and of such models the last is the
/// best.
double merit_of(const Plan& plan, const Evaluation& evaluation);

/// Adds a validation's merit, and forgets those that early stopping has no more use for.
void add_merit(const JobConfig& config, RunState& state, double merit);

/// Whether the last of the merits ends the run.
bool should_stop(const JobConfig& config, const RunState& state);

/// The step at which the config ends a run, unless it stops early.
int64_t last_step(const JobConfig& config, int64_t steps_in_epoch);

/// Whether the run is known to have no steps left.
bool is_finished(const JobConfig& config, const RunState& state);

/// While a run lasts, its newest checkpoint is needed for resuming.
enum class Spare : bool { kNone, kNewest };

/// Removes the run's own checkpoints, beyond `topk_model_to_save`.
void prune_checkpoints(const JobConfig& config, RunState& state, Spare spare);

/// The config and the graph's fitted transforms, beside the checkpoints.
void save_run_records(const Plan& plan);

}  // namespace squall
