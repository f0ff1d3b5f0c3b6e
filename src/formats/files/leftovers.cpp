// The list is a file in memory, which other processes open through /proc. Each record is a sign, a
// path and a zero byte, appended in one write: "+" lists the path and "-" takes it off again.
#include "formats/files/leftovers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <set>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "formats/files/moves.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr const char* kVariable = "SQUALL_LEFTOVERS";
constexpr const char* kName = "squall-leftovers";

void record(char sign, const std::string& path) {
  const char* list = std::getenv(kVariable);
  std::error_code error;
  // In a container that has process ids of its own, the variable may name some other file.
  if (list == nullptr || fs::read_symlink(list, error).string().find(kName) == std::string::npos)
    return;
  const int file = open(list, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0) return;
  const std::string line = sign + path + '\0';
  [[maybe_unused]] const ssize_t written = write(file, line.data(), line.size());
  close(file);
}

/// Takes off the list whatever lies in a folder with moves that are still to be made. They may be
/// those of the next job, which stages under the same names.
void spare_unfinished(std::set<std::string>& paths) {
  for (const fs::path staged : std::set(paths)) {
    if (!has_unfinished_moves(staged)) continue;
    const std::string folder = staged.parent_path() / "";
    std::erase_if(paths, [&](const std::string& path) { return path.starts_with(folder); });
  }
}

/// A large folder takes a while to remove, and the next job may want the names meanwhile. So all
/// are renamed first.
void remove_leftovers(const std::set<std::string>& paths) {
  std::vector<fs::path> doomed;
  std::error_code error;
  for (const fs::path path : paths) {
    const fs::path aside =
        path.parent_path() / fmt::format(".squall-swept-{}-{}", getpid(), doomed.size());
    fs::rename(path, aside, error);
    if (error != std::errc::no_such_file_or_directory) doomed.push_back(error ? path : aside);
  }
  for (const fs::path& path : doomed) fs::remove_all(path, error);
}

}  // namespace

Leftover::Leftover(const fs::path& path) : path_(fs::absolute(path)) { record('+', path_); }

Leftover::~Leftover() { record('-', path_); }

LeftoverList::LeftoverList() : descriptor_(memfd_create(kName, MFD_CLOEXEC)) {
  if (descriptor_ < 0) fail("cannot make a file in memory: {}", system_message());
  setenv(kVariable, fmt::format("/proc/{}/fd/{}", getpid(), descriptor_).c_str(), 1);
}

LeftoverList::~LeftoverList() {
  unsetenv(kVariable);
  close(descriptor_);
}

void LeftoverList::sweep() const {
  std::set<std::string> paths;
  std::ifstream file(fmt::format("/proc/self/fd/{}", descriptor_));
  for (std::string line; std::getline(file, line, '\0') && !file.eof();) {
    if (line.starts_with('+')) paths.insert(line.substr(1));
    if (line.starts_with('-')) paths.erase(line.substr(1));
  }
  for (const std::string& path : paths) {
    try {
      finish_moves(path);
    } catch (const std::exception& error) {
      log_warning("{}", error.what());
    }
  }
  spare_unfinished(paths);
  remove_leftovers(paths);
  [[maybe_unused]] const int emptied = ftruncate(descriptor_, 0);
}

Sweeper::Sweeper() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", system_message());
  pid_ = fork();
  if (pid_ < 0) fail("cannot start a process: {}", system_message());
  close(ends[pid_ == 0 ? 1 : 0]);
  lifeline_ = ends[1];
  if (pid_ > 0) return;
  // What ends the parent, such as Ctrl-C or a scheduler's signal, must not end this process too.
  setsid();
  // It may have been stopped by the time it is needed.
  prctl(PR_SET_PDEATHSIG, SIGCONT);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  for (char byte = 0; read(ends[0], &byte, 1) < 0 && errno == EINTR;) continue;
  list_.sweep();
  _exit(0);
}

Sweeper::~Sweeper() {
  close(lifeline_);
  kill(pid_, SIGCONT);
  for (int status = 0; waitpid(pid_, &status, WUNTRACED) == pid_ && WIFSTOPPED(status);)
    kill(pid_, SIGCONT);
}

}  // namespace squall
