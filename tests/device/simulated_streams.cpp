#include "simulated_streams.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "simulated_counts.h"

namespace squall::simulation {
namespace {

struct Stream {
  /// Each is a piece of work and then its chores. The first stays here while it runs.
  std::deque<std::deque<std::function<void()>>> queue;
  int64_t queued = 0, done = 0, default_position = 0;
  bool is_running = false;
};

/// No work runs under the mutex: one stream may wait long for another rank, and the other streams
/// and the host must go on.
struct Streams {
  std::mutex mutex;
  std::condition_variable progress;
  std::array<Stream, 1 + kPoolStreams> all;
  /// How far the host knows the default stream to have come. A real device may be no further.
  int64_t known_position = 0;
  std::exception_ptr failure;

  Point end_of(int stream) const {
    return {stream, all.at(stream).queued,
            stream == kDefaultStream ? all[stream].queued : all[stream].default_position};
  }

  void run_next(Stream& stream, std::unique_lock<std::mutex>& lock) {
    stream.is_running = true;
    for (auto& steps = stream.queue.front(); !steps.empty(); steps.pop_front()) {
      std::function<void()> step = std::exchange(steps.front(), nullptr);
      std::exception_ptr thrown;
      lock.unlock();
      try {
        step();
      } catch (...) {
        thrown = std::current_exception();
      }
      step = nullptr;
      lock.lock();
      if (!failure) failure = thrown;
    }
    stream.queue.pop_front();
    ++stream.done;
    stream.is_running = false;
    progress.notify_all();
  }
};

/// It is never destroyed, since static tensors may be freed after it.
Streams& streams() {
  static auto& all = *new Streams;
  return all;
}

void count_wait(int64_t default_position) {
  const std::lock_guard lock(streams().mutex);
  int64_t& known = streams().known_position;
  known = std::max(known, default_position);
  const bool stalls = known == streams().all[kDefaultStream].queued;
  if (syscall(SYS_gettid) == getpid()) {
    ++(stalls ? counts.main_stalls : counts.main_waits);
  } else {
    ++(stalls ? counts.other_stalls : counts.other_waits);
  }
}

}  // namespace

Point enqueue(int stream, std::function<void()> work) {
  const DeviceWork own;
  const std::lock_guard lock(streams().mutex);
  streams().all.at(stream).queue.emplace_back().push_back(std::move(work));
  ++streams().all[stream].queued;
  return streams().end_of(stream);
}

Point end_of(int stream) {
  const std::lock_guard lock(streams().mutex);
  return streams().end_of(stream);
}

void enqueue_wait(int stream, Point point) {
  if (stream == point.stream) return;
  enqueue(stream, [point] { advance(point); });
  const std::lock_guard lock(streams().mutex);
  int64_t& position = streams().all[stream].default_position;
  position = std::max(position, point.default_position);
}

void when_done(int stream, std::function<void()> chore) {
  std::unique_lock lock(streams().mutex);
  if (auto& queue = streams().all.at(stream).queue; !queue.empty()) {
    queue.back().push_back(std::move(chore));
    return;
  }
  lock.unlock();
  chore();
}

bool is_reached(Point point) {
  const std::lock_guard lock(streams().mutex);
  return streams().all[point.stream].done >= point.position;
}

void advance(Point point) {
  const DeviceWork own;
  std::unique_lock lock(streams().mutex);
  for (Stream& stream = streams().all[point.stream]; stream.done < point.position;) {
    if (stream.is_running) {
      streams().progress.wait(lock);
    } else {
      streams().run_next(stream, lock);
    }
  }
}

void flush(Point point) {
  advance(point);
  const std::lock_guard lock(streams().mutex);
  if (streams().failure) std::rethrow_exception(std::exchange(streams().failure, nullptr));
}

void wait(Point point) {
  const DeviceWork own;
  count_wait(point.default_position);
  flush(point);
}

void wait_for_device() {
  const DeviceWork own;
  for (int stream = 1; stream <= kPoolStreams; ++stream) advance(end_of(stream));
  wait(end_of(kDefaultStream));
}

}  // namespace squall::simulation
