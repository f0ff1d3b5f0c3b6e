// SIGINT, SIGHUP, SIGTERM and SIGUSR1. One that the caller ignores, as nohup does, stays ignored.
#pragma once

#include <array>
#include <csignal>

namespace squall {

/// Each ends the process at once, with 128 plus its number.
void exit_on_signals();

/// Each is only noted.
void note_signals();

/// SIGTERM and SIGUSR1 are noted, so that work can be saved. The process still ends this many
/// seconds after a SIGTERM.
void note_warning_signals(double seconds);

/// The last signal that was noted since the call before, or zero.
int take_signal();

/// Whether the signal leaves time to save.
bool is_warning_signal(int number);

/// While one lives, signals are only noted, so that `stop_if_signalled` can unwind and clean up.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

 private:
  std::array<struct sigaction, 4> earlier_{};
};

/// Throws Interrupted if a signal has been noted. Every thread that asks is told.
void stop_if_signalled();

}  // namespace squall
