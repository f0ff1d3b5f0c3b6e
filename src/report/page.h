#pragma once

#include <span>

#include "report/run_record.h"

namespace squall {

/// One HTML page that loads nothing and runs nothing. Several runs are shown side by side.
std::string report_page(std::span<const RunRecord> runs);

/// Whether a text starts as those pages do.
bool is_report_page(std::string_view text);

}  // namespace squall
