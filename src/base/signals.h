// Handling of SIGINT, SIGHUP, SIGTERM and SIGUSR1. To "note" a signal is to record it for the
// program to act on later. A signal that the process was started ignoring, as under nohup, stays
// ignored.
#pragma once

#include <array>
#include <csignal>
#include <initializer_list>

namespace squall {

/// Has each of the four signals end the process at once, with a status of 128 plus its number.
void exit_on_signals();

/// Has each of the four signals only be noted, for `take_signal` or `stop_if_signalled` to find.
void note_signals();

/// Has the process exit at most `seconds` after it has noted one of these signals, whatever holds
/// it up, such as output that nobody reads.
void end_within(double seconds, std::initializer_list<int> numbers);

/// Has SIGTERM and SIGUSR1 only be noted, so that work can be saved. The process still ends
/// `seconds` after a SIGTERM.
void note_warning_signals(double seconds);

/// Has SIGPIPE be noted like SIGTERM, unless another signal is ending the process already. A signal
/// to a whole pipeline ends its reader first, and that must not cost the writer its work.
void note_closed_pipe();

/// Whether a write has met a closed pipe since then.
bool has_pipe_closed();

/// Returns the last signal that was noted since the previous call, or zero if there was none.
int take_signal();

/// Whether the signal is one that leaves time to save work: SIGTERM or SIGUSR1.
bool is_warning_signal(int number);

/// While an object of this class lives, signals are only noted, so that `stop_if_signalled` can
/// unwind the stack and clean up. A signal that would have ended the process at once still does so,
/// when the object is destroyed or after five seconds.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

 private:
  std::array<struct sigaction, 4> earlier_{};
};

/// Throws Interrupted if a signal has been noted. The note is not cleared, so every thread that
/// calls this stops.
void stop_if_signalled();

}  // namespace squall
