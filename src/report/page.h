#pragma once

#include <span>

#include "report/run_record.h"

namespace squall {

/// One HTML page that loads nothing and runs nothing. Several runs are shown side by side.
std::string report_page(std::span<const RunRecord> runs);

}  // namespace squall
