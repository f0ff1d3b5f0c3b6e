// Finds how much memory the process may use. A limit on any cgroup above the process's own binds it
// too, so the answer is the least of the machine's memory and of every limit from that cgroup up to
// the root.
#include "base/memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/text.h"

namespace squall {
namespace fs = std::filesystem;

int64_t usable_memory_bytes(const fs::path& root) {
  int64_t least = sysconf(_SC_PAGESIZE) * sysconf(_SC_PHYS_PAGES);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // Each line is NUMBER:CONTROLLERS:PATH. Version 2 of cgroups names no controllers.
    const std::vector<std::string> fields = split(line, ":");
    if (fields.size() < 3 || !(fields[1].empty() || fields[1] == "memory")) continue;
    const fs::path top = root / "sys/fs/cgroup" / fields[1];
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      std::ifstream file(top / group /
                         (fields[1].empty() ? "memory.max" : "memory.limit_in_bytes"));
      if (int64_t bytes = 0; file >> bytes) least = std::min(least, bytes);
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace squall
