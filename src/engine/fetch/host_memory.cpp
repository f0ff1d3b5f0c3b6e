// Shares memory among the ranks of a host without naming a file that a crash could leave behind.
// Every rank makes an anonymous file, and then opens that of its host's first rank through /proc.
// If that fails on any rank of the job, all ranks use private memory, so they agree on whether it
// is shared.
#include "engine/fetch/host_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/files/files.h"

namespace squall {
namespace {

struct Address {
  int64_t process, descriptor;
  uint64_t device, inode;
};

Descriptor open_theirs(const Address& address) {
  const std::string path = fmt::format("/proc/{}/fd/{}", address.process, address.descriptor);
  // If the first rank is in another PID namespace, its process id means some other process here.
  // The device and the inode show whether the path leads to the right file.
  struct stat found{};
  if (stat(path.c_str(), &found) != 0 || found.st_dev != address.device ||
      found.st_ino != address.inode) {
    return Descriptor();
  }
  return Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC));
}

}  // namespace

HostMemory share_on_host(Group& group, const Layout& layout, int64_t bytes) {
  const Descriptor own(memfd_create("squall", MFD_CLOEXEC));
  struct stat info{};
  const bool is_made = own && ftruncate(own.get(), bytes) == 0 && fstat(own.get(), &info) == 0;
  const std::vector<Address> all = group.gather(
      "shared memory", std::vector<Address>{{getpid(), own.get(), info.st_dev, info.st_ino}});
  const Descriptor first = open_theirs(all[layout.rank - layout.local_rank()]);
  const bool is_shared = !group.any("unshared memory", !is_made || !first);
  return {is_shared ? Mapping::writable(first.get(), bytes) : Mapping::zeroed(bytes), is_shared};
}

}  // namespace squall
