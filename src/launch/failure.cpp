#include "launch/failure.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "base/error.h"

namespace squall {

Failure describe_failure(const std::exception_ptr& error) {
  using enum Failure::Kind;
  try {
    if (error) std::rethrow_exception(error);
  } catch (const InputError& known) {
    return {kInput, known.what()};
  } catch (const PeerError& known) {
    return {kPeer, known.what()};
  } catch (const std::bad_alloc&) {
    return {kRun, "out of memory. Lower the batch sizes or the fanouts."};
  } catch (const std::exception& other) {
    // Torch appends a stack trace.
    const std::string_view text = other.what();
    return {kRun, std::string(text.substr(0, text.find("\nException raised from")))};
  }
  return {kRun, "an internal error ended the process"};
}

void report_uncaught_to(int descriptor) {
  static std::atomic<int> destination;
  destination = descriptor;
  std::set_terminate([] {
    const Failure failure = describe_failure(std::current_exception());
    const std::string report = static_cast<char>(failure.kind) + failure.message;
    [[maybe_unused]] const ssize_t written = write(destination, report.data(), report.size());
    _exit(failure.exit_status());
  });
}

Failure read_failure(int rank, int status, const std::string& report) {
  using enum Failure::Kind;
  if (WIFSIGNALED(status)) {
    const int signal = WTERMSIG(status);
    return {kKilled,
            fmt::format("rank {} was ended by signal {} ({}){}", rank, signal, strsignal(signal),
                        signal == SIGKILL ? ". The kernel does this when memory runs out." : "")};
  }
  if (report.empty())
    return {kRun, fmt::format("rank {} exited with {}", rank, WEXITSTATUS(status))};
  return {static_cast<Failure::Kind>(report.front()),
          fmt::format("rank {}: {}", rank, report.substr(1))};
}

void exit_on_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that the caller ignores, as nohup does, stays ignored.
    if (signal(number, [](int caught) { _exit(128 + caught); }) == SIG_IGN) signal(number, SIG_IGN);
  }
}

}  // namespace squall
