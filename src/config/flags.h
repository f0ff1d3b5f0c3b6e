#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/options.h"

namespace squall {

/// Reads a command's arguments. Nothing is assigned until the settings are applied.
std::vector<Setting> parse_flags(Options& options, std::span<const std::string> arguments);

std::string help_text(const Options& options, const std::string& command,
                      const std::string& summary);

}  // namespace squall
