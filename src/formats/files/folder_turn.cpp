// The turn is a lock on a hidden file, which the kernel releases however its holder ends. The
// holder removes the file, so whoever gets the lock must check that its file is still in place.
#include "formats/files/folder_turn.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "formats/files/claims.h"

namespace squall {

FolderTurn::FolderTurn(const std::filesystem::path& folder) : file_(folder / ".squall-turn") {
  if (!folder.empty()) std::filesystem::create_directories(folder);
  for (bool has_waited = false;;) {
    stop_if_signalled();
    descriptor_ = Descriptor(open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!descriptor_) fail("cannot write {}: {}", file_.string(), system_message());
    // Any other error means that the file system has no locks, as some parallel ones do not.
    if (flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
      if (is_in_place(descriptor_, file_)) break;
      continue;
    }
    if (!std::exchange(has_waited, true))
      log_info("Waiting for another command that is writing to {}", folder.string());
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  leftover_.emplace(file_);
}

FolderTurn::~FolderTurn() { unlink(file_.c_str()); }

}  // namespace squall
