// Which of a model's weights a run trains. Its checkpoints record that, so that no later job takes
// a result from the others, which stay as they were drawn.
#pragma once

#include "learn/checkpoint/run_state.h"
#include "learn/plan/trained_depth.h"

namespace squall {

/// The fields `unused_by_stage` and `trained_stages` of a run's subject.
Json describe_trained_weights(const Plan& plan);

/// The `subject` of the checkpoint whose whole model a new run starts from, or null. Only rank 0
/// may call it.
Json restored_subject(const Plan& plan);

/// A relation without edges keeps the weights that an `earlier` subject says were trained, unless
/// they decay. This notes that in the run's own `subject`.
void keep_empty_relations_trained(const Json& earlier, const Plan& plan, Json& subject);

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

/// Rejects decoding a type whose last layer is untrained, and embedding a target that has no depth.
void check_targets_are_trained(const Depths& depths, const Plan& plan);

}  // namespace squall
