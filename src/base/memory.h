#pragma once

#include <cstdint>
#include <filesystem>

namespace squall {

/// The machine's memory, or less where a cgroup, such as a container's or a Slurm job's, allows
/// less. `root` is where to look for /proc and /sys.
int64_t usable_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace squall
