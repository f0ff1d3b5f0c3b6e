// What a run is about, beyond the model that its checkpoints describe: the content of its graph,
// its task, and how it trains and validates. Resuming compares these, so that one run is never
// passed off as another.
#pragma once

#include "learn/checkpoint/run_state.h"
#include "learn/plan/plan.h"

namespace squall {

/// Collective. The result is the same on any layout and any partitioning. `global_batch_size` is
/// the run's.
Json describe_subject(const Plan& plan, const Graph& graph, Group& group,
                      int64_t global_batch_size);

/// Rejects resuming the `stored` run, from `folder`, as the `wanted` one. How it validates may
/// change until it has a score, and how it trains may change unless it `is_finished`.
void check_same_run(const RunState& stored, const Json& wanted, bool is_finished,
                    const std::filesystem::path& folder);

}  // namespace squall
