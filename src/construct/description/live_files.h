#pragma once

#include <filesystem>
#include <vector>

namespace squall {

/// Whether a folder is named KEY=VALUE.
bool is_partition(const std::filesystem::path& folder);

/// Leaves out the files that a table's own log says were replaced or never committed. Rejects a
/// table that is unfinished, or whose log cannot be followed.
void keep_live_files(std::vector<std::filesystem::path>& files);

}  // namespace squall
