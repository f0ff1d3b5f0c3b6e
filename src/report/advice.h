#pragma once

#include "report/run_record.h"

namespace squall {

/// What stands out in a run, each with its figure and what to try.
std::vector<std::string> advise(const RunRecord& run);

}  // namespace squall
