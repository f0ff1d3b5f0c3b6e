// What follows from a run's validation scores: when to stop, and which checkpoints to keep.
#pragma once

#include "learn/checkpoint/checkpoint_info.h"
#include "learn/plan/plan.h"

namespace squall {

inline constexpr double kWorstMerit = -1e300;

/// The selecting score, signed so that more is better.
double merit_of(const Plan& plan, const Evaluation& evaluation);

/// Whether the last of the merits ends the run.
bool should_stop(const JobConfig& config, std::span<const double> merits);

/// While a run lasts, its newest checkpoint is needed for resuming.
enum class Spare : bool { kNone, kNewest };

/// Removes the run's own checkpoints, beyond `topk_model_to_save`.
void prune_checkpoints(const JobConfig& config, RunState& state, Spare spare);

/// The config and the graph's fitted transforms, beside the checkpoints.
void save_run_records(const Plan& plan);

}  // namespace squall
