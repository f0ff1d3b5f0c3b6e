#pragma once

#include <string>

#include "config/options.h"

namespace squall {

/// The options as Markdown tables, under third-level headings.
std::string reference_text(const Options& options);

}  // namespace squall
