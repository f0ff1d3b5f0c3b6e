#pragma once

#include <string>

#include "config/options.h"

namespace squall {

/// The options as Markdown tables, under third-level headings. The section `elsewhere` is only
/// named.
std::string reference_text(const Options& options, const std::string& elsewhere);

}  // namespace squall
