#pragma once

#include <filesystem>
#include <vector>

#include "config/options.h"

namespace squall {

/// Reads a GraphStorm training config, in file order. Sections are flattened, and one that is named
/// after a task gives the setting `task`.
std::vector<Setting> read_yaml_config(Options& options, const std::filesystem::path& file);

}  // namespace squall
