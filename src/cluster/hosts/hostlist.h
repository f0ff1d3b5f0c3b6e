#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace squall {

/// Expands a list such as `nid0[2326-2327],login` as Slurm does, in Slurm's order.
std::vector<std::string> expand_hostlist(std::string_view text);

/// Reads a file with a host, or a list of hosts, on each line. Comments, blank lines and a port
/// after the host are passed over.
std::vector<std::string> read_host_file(const std::filesystem::path& file);

/// Expands Slurm's counts for each node, such as `2,1(x2)`. Gives nothing for other text.
std::vector<int> expand_counts(std::string_view text);

}  // namespace squall
