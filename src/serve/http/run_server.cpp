#include "serve/http/run_server.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "base/log.h"
#include "base/signals.h"
#include "serve/http/listener.h"

namespace squall {
namespace {

/// It is a global because a signal handler can reach nothing else. Signals are not merely noted, as
/// a job's are, since that would interrupt the work on requests.
std::array<int, 2> signal_pipe = {-1, -1};

void forward_signals() {
  if (pipe2(signal_pipe.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", system_message());
  for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGUSR1}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    // A server under nohup still reloads.
    if (action.sa_handler == SIG_IGN && number != SIGHUP) continue;
    action.sa_handler = [](int caught) {
      const int earlier_errno = errno;
      std::ignore = write(signal_pipe[1], &caught, sizeof(caught));
      errno = earlier_errno;
    };
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

int next_signal() {
  int number = 0;
  while (read(signal_pipe[0], &number, sizeof(number)) != sizeof(number)) {
    if (errno != EINTR) fail("cannot wait for a signal: {}", system_message());
  }
  return number;
}

bool is_done(const std::future<void>& work, double seconds = 0) {
  // The steady clock's wait is missing from the old libstdc++ that the wheel runs on.
  const auto deadline = std::chrono::system_clock::now() + std::chrono::duration<double>(seconds);
  return work.wait_until(deadline) == std::future_status::ready;
}

}  // namespace

void run_server(const ServeConfig& config, const ModelSource& source, double stop_seconds) {
  const Gate gate(config);
  HttpListener listener(config, gate);
  Service service(config, gate.has_token(), source);
  forward_signals();
  listener.start(service);
  // The Python package waits for this line.
  fmt::println("Serving on {}", listener.address());
  std::fflush(stdout);

  std::list<std::future<void>> reloads;
  int number = 0;
  while ((number = next_signal()) == SIGHUP) {
    std::erase_if(reloads, [](const auto& reload) { return is_done(reload); });
    // Of two that are under way, one has yet to start, and will see all that this one would.
    if (reloads.size() < 2)
      reloads.push_back(std::async(std::launch::async, [&] { service.reload(); }));
  }
  // A second signal ends it at once.
  exit_on_signals();
  const std::future<void> drained = std::async(std::launch::async, [&] { listener.drain(); });
  if (!is_done(drained, stop_seconds))
    log_warning("some requests were not answered within the stop_timeout of {} s", stop_seconds);
  raise(number);
}

}  // namespace squall
