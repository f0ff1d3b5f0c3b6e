#include "launch/local_ranks.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/stopwatch.h"
#include "launch/failure.h"
#include "launch/listener.h"

namespace squall {
namespace {

/// A rank that has only lost a peer waits this long for that peer's own story.
constexpr double kSecondsToFindCause = 2;

/// A running rank. It is ended, by its process id, when this is destroyed.
class Rank {
 public:
  Rank(RankSetup setup, const RankArguments& arguments) : rank_(setup.rank) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", system_message());
    reports_ = Descriptor(ends[0]);
    const Descriptor report(ends[1]);
    setup.report = report.get();

    std::vector<std::string> words = arguments(setup);
    words.insert(words.begin(), std::filesystem::read_symlink("/proc/self/exe"));
    std::vector<char*> argv(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
    const pid_t launcher = getpid();
    pid_ = fork();
    if (pid_ < 0) fail("cannot start rank {}: {}", rank_, system_message());
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fcntl(setup.report, F_SETFD, 0);
    fcntl(setup.listener, F_SETFD, 0);
    if (getppid() == launcher) execv(argv[0], argv.data());
    _exit(127);
  }

  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;
  ~Rank() {
    if (!running()) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  bool running() const { return static_cast<bool>(reports_); }
  int descriptor() const { return reports_.get(); }

  /// Call it when the descriptor is ready. The pipe closes when the process ends.
  std::optional<Failure> hear() {
    std::array<char, 4096> bytes{};
    const ssize_t count = read(descriptor(), bytes.data(), bytes.size());
    if (count > 0) report_.append(bytes.data(), count);
    if (count != 0) return std::nullopt;
    reports_ = Descriptor();
    int status = 0;
    waitpid(pid_, &status, 0);
    return status == 0 ? std::nullopt : std::optional(read_failure(rank_, status, report_));
  }

 private:
  int rank_;
  pid_t pid_ = -1;
  Descriptor reports_;
  std::string report_;
};

std::optional<Failure> supervise(std::deque<Rank>& ranks) {
  std::optional<Failure> cause;
  Stopwatch since_failure;
  while (std::ranges::any_of(ranks, &Rank::running)) {
    std::vector<pollfd> watched;
    for (const Rank& rank : ranks) watched.push_back({rank.descriptor(), POLLIN});
    poll(watched.data(), watched.size(), cause ? 50 : -1);
    for (size_t i = 0; i < ranks.size(); ++i) {
      const auto failure = watched[i].revents != 0 ? ranks[i].hear() : std::nullopt;
      if (failure && !cause) since_failure = {};
      if (failure && (!cause || failure->kind < cause->kind)) cause = failure;
    }
    if (cause &&
        (cause->kind != Failure::Kind::kPeer || since_failure.seconds() > kSecondsToFindCause))
      break;
  }
  return cause;
}

}  // namespace

void run_local_ranks(int count, const RankArguments& arguments) {
  // A caller that ignores SIGCHLD would leave no exit status to wait for.
  signal(SIGCHLD, SIG_DFL);
  std::deque<Rank> ranks;
  {
    const Listener listener = listen_on_loopback();
    for (int rank = 0; rank < count; ++rank) {
      ranks.emplace_back(RankSetup{rank, listener.port, rank == 0 ? listener.socket.get() : -1},
                         arguments);
    }
  }
  const std::optional<Failure> cause = supervise(ranks);
  if (cause && cause->kind == Failure::Kind::kInput) throw InputError(cause->message);
  if (cause) throw RunError(cause->message);
}

}  // namespace squall
