#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "base/parallel.h"

namespace squall {

/// Calls `make(first)` to `make(end - 1)` on a thread of its own, a few items ahead of their use.
template <typename Item>
class Prefetcher {
 public:
  Prefetcher(int64_t first, int64_t end, std::function<Item(int64_t)> make)
      : make_(std::move(make)),
        thread_([this, first, end](const std::stop_token& stop) { run(first, end, stop); }) {}

  /// Rethrows what making the item threw.
  Item next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || error_; });
    if (ready_.empty()) std::rethrow_exception(error_);
    Item item = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return item;
  }

  /// Before stopping early. Making an item may be collective, so every rank must make the same
  /// ones.
  void settle() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ready_.size() == kAhead || done_ || error_; });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  static constexpr size_t kAhead = 2;

  void run(int64_t first, int64_t end, const std::stop_token& stop) {
    loop_threads() = 1;
    try {
      for (int64_t index = first; index < end && !stop.stop_requested(); ++index) {
        Item item = make_(index);
        std::unique_lock lock(mutex_);
        ready_.push_back(std::move(item));
        done_ = index + 1 == end;
        changed_.notify_all();
        changed_.wait(lock, stop, [&] { return ready_.size() < kAhead; });
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      error_ = std::current_exception();
      changed_.notify_all();
    }
  }

  std::function<Item(int64_t)> make_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Item> ready_;
  bool done_ = false;
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace squall
