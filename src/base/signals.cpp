#include "base/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>
#include <exception>
#include <span>

#include "base/error.h"

namespace squall {
namespace {

constexpr std::array kSignals = {SIGINT, SIGHUP, SIGTERM, SIGUSR1};
constexpr unsigned kSecondsDeferred = 5;

// These are globals because a signal handler can reach nothing else.
std::atomic<int> noted = 0;
/// By signal: the seconds that the process may live on after it, or zero for no limit.
std::array<std::atomic<unsigned>, NSIG> seconds_after;
/// The signal whose time is running.
std::atomic<int> ending = 0;
std::atomic<bool> pipe_closed = false;

/// Starts the signal's time, unless another's will be up sooner.
void start_ending(int number) {
  const unsigned seconds = seconds_after[number];
  if (seconds == 0) return;
  const unsigned left = alarm(0);
  const bool sooner = left == 0 || seconds < left;
  if (sooner) ending = number;
  alarm(sooner ? seconds : left);
}

void note(int number) {
  noted = number;
  start_ending(number);
}

void note_pipe(int number) {
  if (pipe_closed.exchange(true) || ending != 0) return;
  int none = 0;
  noted.compare_exchange_strong(none, number);
  start_ending(number);
}

/// Work cannot be saved by a thread that is stuck writing to a pipe that nobody reads. Such an
/// output is replaced by /dev/null, where the interrupted write then goes on.
void note_and_unblock(int number) {
  const int earlier_errno = errno;
  note(number);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
    if (pollfd watched{output, POLLOUT}; poll(&watched, 1, 1000) != 0) continue;
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, output);
    close(nowhere);
  }
  errno = earlier_errno;
}

void exit_at_once(int number) { _exit(128 + number); }

void handle(std::span<const int> numbers, void (*handler)(int)) {
  for (const int number : numbers) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace

void exit_on_signals() { handle(kSignals, exit_at_once); }

void note_signals() { handle(kSignals, note); }

void end_within(double seconds, std::initializer_list<int> numbers) {
  ::signal(SIGALRM, [](int number) { exit_at_once(ending != 0 ? ending.load() : number); });
  for (const int number : numbers) {
    seconds_after[number] = static_cast<unsigned>(std::ceil(seconds));
    if (number == ending) start_ending(number);
  }
}

void note_warning_signals(double seconds) {
  end_within(seconds, {SIGTERM, SIGPIPE});
  handle(std::array{SIGTERM, SIGUSR1}, note_and_unblock);
  note_closed_pipe();
}

void note_closed_pipe() { handle(std::array{SIGPIPE}, note_pipe); }

bool has_pipe_closed() { return pipe_closed; }

int take_signal() { return noted.exchange(0); }

bool is_warning_signal(int number) { return number == SIGTERM || number == SIGUSR1; }

DeferredSignals::DeferredSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &earlier_[i]);
    if (earlier_[i].sa_handler == exit_at_once) end_within(kSecondsDeferred, {kSignals[i]});
  }
  note_signals();
}

DeferredSignals::~DeferredSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], &earlier_[i], nullptr);
    if (earlier_[i].sa_handler != exit_at_once) continue;
    seconds_after[kSignals[i]] = 0;
    if (noted == kSignals[i] && std::uncaught_exceptions() == 0) exit_at_once(noted);
  }
}

void stop_if_signalled() {
  if (const int number = noted) {
    throw Interrupted(number, fmt::format("stopped by signal {} ({})", number, strsignal(number)));
  }
}

}  // namespace squall
