// The simulated device's streams. Work runs as late as a real device could run it: only when
// something waits for it, and on the thread that waits. So a missing wait gives wrong values.
#pragma once

#include <cstdint>
#include <functional>

namespace squall::simulation {

/// The streams from 1 on are libtorch's pool. None of them waits for the default stream by itself.
inline constexpr int kDefaultStream = 0, kPoolStreams = 32;

/// Where libtorch queues the calling thread's work.
inline constinit thread_local int current_stream = kDefaultStream;

/// A place in a stream.
struct Point {
  int stream = kDefaultStream;
  /// How much work comes before it: in its own stream, and in the default stream.
  int64_t position = 0, default_position = 0;
};

/// Returns the point after the work.
Point enqueue(int stream, std::function<void()> work);
Point end_of(int stream);
/// What is queued on the stream from now on comes after the point.
void enqueue_wait(int stream, Point point);
/// Runs `chore` as soon as all that is now queued on the stream is done, which may be at once.
void when_done(int stream, std::function<void()> chore);

bool is_reached(Point point);
/// Runs what comes before the point. If that throws, a later `flush` or `wait` throws it again.
void advance(Point point);
void flush(Point point);
/// A `flush` for which the host of a real device would wait, and which is counted.
void wait(Point point);
/// One wait for every stream.
void wait_for_device();

}  // namespace squall::simulation
