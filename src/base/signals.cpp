#include "base/signals.h"

#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstring>
#include <span>

#include "base/error.h"

namespace squall {
namespace {

constexpr std::array kSignals = {SIGINT, SIGHUP, SIGTERM, SIGUSR1};

// These are globals because a signal handler can reach nothing else.
std::atomic<int> noted = 0;
std::atomic<unsigned> seconds_after_term = 0;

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

void exit_on_signals() {
  handle(kSignals, [](int number) { _exit(128 + number); });
}

void note_signals() {
  handle(kSignals, [](int number) { noted = number; });
}

void note_warning_signals(double seconds) {
  seconds_after_term = static_cast<unsigned>(std::ceil(seconds));
  handle(std::array{SIGALRM}, [](int /*number*/) { _exit(128 + SIGTERM); });
  handle(std::array{SIGTERM, SIGUSR1}, [](int number) {
    noted = number;
    if (number == SIGTERM && seconds_after_term > 0) alarm(seconds_after_term.exchange(0));
  });
}

int take_signal() { return noted.exchange(0); }

bool is_warning_signal(int number) { return number == SIGTERM || number == SIGUSR1; }

DeferredSignals::DeferredSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], nullptr, &earlier_[i]);
  note_signals();
}

DeferredSignals::~DeferredSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
}

void stop_if_signalled() {
  if (const int number = noted) {
    throw Interrupted(number, fmt::format("stopped by signal {} ({})", number, strsignal(number)));
  }
}

}  // namespace squall
