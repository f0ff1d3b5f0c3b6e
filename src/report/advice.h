#pragma once

#include "report/run_record.h"

namespace squall {

/// Returns a remark on each thing that stands out in a run, with its figure and what to try.
std::vector<std::string> advise(const RunRecord& run);

}  // namespace squall
