#pragma once

#include <cstdint>
#include <filesystem>

namespace squall {

/// Returns the size of the machine's memory, or the limit of this process's cgroup if that is
/// lower, as it may be in a container or a Slurm job. `root` is where to look for /proc and /sys.
int64_t usable_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace squall
