// What a run is about, beyond the model that its checkpoints describe: the content of its graph,
// its task, and how it trains and validates. Resuming compares these, so that one run is never
// passed off as another.
#pragma once

#include "learn/checkpoint/run_state.h"
#include "learn/plan/trained_depth.h"

namespace squall {

/// Collective. The result is the same on any layout and any partitioning. `global_batch_size` is
/// the run's.
Json describe_subject(const Plan& plan, const Graph& graph, Group& group,
                      int64_t global_batch_size);

/// Rejects resuming the `stored` run, from `folder`, as the `wanted` one. How it validates may
/// change until it has a score, and how it trains may change unless it `is_finished`.
void check_same_run(const RunState& stored, const Json& wanted, bool is_finished,
                    const std::filesystem::path& folder);

/// Collective. How deep a restored run trained each type, whatever task this job has. If its
/// `subject` does not say, the config that was saved with rank 0's `folder` does.
Depths restored_depths(const Json& subject, const std::filesystem::path& folder, const Plan& plan,
                       Group& group);

/// Rejects passing messages on a relation that the `stored` run never used, since its weights are
/// untrained.
void check_relations_are_trained(const RunState& stored, const Plan& plan,
                                 const std::filesystem::path& folder);

/// Rejects scoring links with a row of the decoder that no run has trained or will train.
void check_scored_links_are_trained(const RunState& stored, const Plan& plan,
                                    const std::filesystem::path& folder);

}  // namespace squall
