// GraphStorm's checkpoints, and Squall's of format 1, say little of how they were trained. The
// config that was saved beside them says more.
#pragma once

#include "learn/plan/plan.h"

namespace squall {

/// The plan that the config in `file` makes on the graph of the job's `plan`. It throws an
/// InputError if Squall cannot run that config.
Plan make_saved_plan(const std::filesystem::path& file, const Plan& plan);

}  // namespace squall
