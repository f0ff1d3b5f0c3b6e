// How an error travels from a rank to its launcher, and from there to the user.
#pragma once

#include <cstdint>
#include <exception>
#include <string>

namespace squall {

struct Failure {
  /// Ordered from the likeliest to be a job's first cause.
  enum class Kind : uint8_t { kKilled, kInput, kRun, kPeer };
  Kind kind;
  std::string message;

  int exit_status() const { return kind == Kind::kInput ? 2 : 1; }
};

Failure describe_failure(const std::exception_ptr& error);

/// From now on, an exception that nothing catches is written to `descriptor` and ends the process
/// at once. Unwinding would wait for threads that are waiting for other ranks.
void report_uncaught_to(int descriptor);

/// What a rank that ended with this wait `status` meant, given what it reported.
Failure read_failure(int rank, int status, const std::string& report);

/// Makes SIGINT, SIGTERM and SIGHUP end the process with 128 plus the signal's number.
void exit_on_signals();

}  // namespace squall
