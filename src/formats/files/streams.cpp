#include "formats/files/streams.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"

namespace squall {
namespace fs = std::filesystem;

bool is_stream(const fs::path& path) {
  for (const char* prefix : {"/dev/std", "/dev/fd/", "/proc/"}) {
    if (path.string().starts_with(prefix)) return true;
  }
  std::error_code absent;
  return fs::is_other(path, absent);
}

std::optional<int64_t> descriptor_named(const fs::path& path) {
  if (path.parent_path() != "/dev/fd" && path.parent_path() != "/proc/self/fd") return std::nullopt;
  return parse_integer(path.filename().string());
}

void open_standard_streams() {
  // Each call takes the lowest number that is free.
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

void require_streams_written() {
  const std::string reason = std::fflush(stdout) == 0 ? "" : ": " + system_message();
  if (has_pipe_closed()) throw Interrupted(SIGPIPE, "a pipe was closed before all was written");
  if (std::ferror(stdout) != 0) fail("cannot write to standard output{}", reason);
}

}  // namespace squall
