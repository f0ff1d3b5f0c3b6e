#pragma once

#include "learn/plan/plan.h"

namespace squall {

/// Rejects, before any rank starts, a job that would use untrained weights, would use weights
/// otherwise than they were trained, or could not put its results in place.
void check_job(const Plan& plan);

/// Rejects `cache_lm_embed` if its files cannot be written beside the graph.
void check_text_cache(const Plan& plan, bool is_in_bucket);

/// Prints what would stay on the job's GPUs, if `resident_size` or a GPU here says how much may.
void show_residency(const Plan& plan, const Layout& layout);

}  // namespace squall
