// Preloaded into a program, this kills it just before a chosen rename. A job's processes count
// together, by the size of a file. It also refuses to swap two folders, as NFS does.
//
//   DYING_FOLDER   Only renames into this folder count.
//   DYING_COUNTER  The file that counts.
//   DYING_FROM, DYING_TO  The first and the last rename that kill, counted from 1.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>

namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void count_rename(const char* from, const std::string& to) {
  if (!to.starts_with(variable("DYING_FOLDER")) || access(from, F_OK) != 0) return;
  const int counter =
      open(variable("DYING_COUNTER").c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  const off_t count = write(counter, ".", 1) == 1 ? lseek(counter, 0, SEEK_CUR) : 0;
  close(counter);
  if (count >= std::stol(variable("DYING_FROM")) && count <= std::stol(variable("DYING_TO")))
    raise(SIGKILL);
}

}  // namespace

extern "C" {

[[gnu::visibility("default")]] int dying_rename(const char* from, const char* to) asm("rename");
[[gnu::visibility("default")]] int dying_swap() asm("renameat2");

int dying_rename(const char* from, const char* to) {
  count_rename(from, to);
  return reinterpret_cast<decltype(&dying_rename)>(dlsym(RTLD_NEXT, "rename"))(from, to);
}

int dying_swap() {
  errno = EINVAL;
  return -1;
}
}
