#pragma once

#include <filesystem>
#include <vector>

#include "config/options.h"

namespace squall {

/// Reads a GraphStorm training config, in file order. Sections are flattened, and one that is named
/// after a task gives the setting `task`.
std::vector<Setting> read_yaml_config(Options& options, const std::filesystem::path& file);

/// A config that says what the settings say, less the cluster and the logs.
std::string to_yaml_config(const Options& options, std::span<const Setting> settings);

/// Those that describe the job, and not its cluster or its records.
std::vector<Setting> recorded_settings(const Options& options, std::span<const Setting> settings);

}  // namespace squall
