#include "formats/files/claims.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/text.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr int kIfItExists = O_RDWR;

/// On these, a lock reaches other hosts only if it is on a file that is open for writing.
bool is_network_disk(const fs::path& folder) {
  // NFS, Lustre, GPFS, BeeGFS, Ceph, CIFS, SMB2 and FUSE.
  constexpr std::array<uint32_t, 8> kKinds = {0x6969,     0x0bd00bd0, 0x47504653, 0x19830326,
                                              0x00c36400, 0xff534d42, 0xfe534d42, 0x65735546};
  struct statfs disk{};
  return statfs(folder.c_str(), &disk) == 0 &&
         std::ranges::count(kKinds, static_cast<uint32_t>(disk.f_type)) > 0;
}

/// `named` is what the user knows the `path` as. A file system without locks refuses nobody.
Descriptor lock(const fs::path& path, int flags, const fs::path& named, std::string_view role,
                double seconds) {
  Descriptor descriptor(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!descriptor && errno == ENOENT && flags == kIfItExists) return descriptor;
  if (!descriptor)
    reject("{} {} cannot be written: {}", role, quote(named.string()), system_message());
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (flock(descriptor.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() > deadline) {
      reject("{} {} is in use by another job. Wait until that has ended, or name another path.",
             role, quote(named.string()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return descriptor;
}

}  // namespace

Descriptor claim_folder(const fs::path& folder, std::string_view role, double seconds) {
  // If this fails, so does opening the folder, which reports it.
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  if (is_network_disk(folder))
    return lock(folder / ".squall.lock", O_RDWR | O_CREAT, folder, role, seconds);
  return lock(folder, O_RDONLY | O_DIRECTORY, folder, role, seconds);
}

Descriptor claim_file(const fs::path& file, std::string_view role, double seconds) {
  std::error_code ignored;
  fs::create_directories(fs::absolute(file).parent_path(), ignored);
  return lock(file, O_RDWR | O_CREAT, file, role, seconds);
}

Descriptor claim_existing_file(const fs::path& file, std::string_view role, double seconds) {
  for (;;) {
    Descriptor descriptor = lock(file, kIfItExists, file, role, seconds);
    if (!descriptor || is_in_place(descriptor, file)) return descriptor;
  }
}

bool is_in_place(const Descriptor& descriptor, const fs::path& file) {
  struct stat opened{}, named{};
  return fstat(descriptor.get(), &opened) == 0 && stat(file.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace squall
