// Makes items on a thread of its own, ahead of their use. Training, the loaders and the reader of
// tables all work ahead through this one queue.
//
// Items arrive in the order in which they were made, and an error arrives after the items that came
// before it. The producer is never more than a fixed number of items ahead, which bounds memory.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace squall {

template <typename Item>
class Prefetcher {
 public:
  /// The producer's end of the queue.
  class Outlet {
   public:
    explicit Outlet(Prefetcher& queue) : queue_(queue) {}

    /// Waits until the queue has room, or the consumer has left. Returns false if it has left.
    bool wait_for_room() const {
      std::unique_lock lock(queue_.mutex_);
      queue_.is_held_up_ = true;
      queue_.changed_.notify_all();
      queue_.changed_.wait(lock, [&] { return queue_.has_room() || queue_.has_left_; });
      queue_.is_held_up_ = false;
      return !queue_.has_left_;
    }

    void put(Item item) const {
      const std::scoped_lock lock(queue_.mutex_);
      queue_.ready_.push_back(std::move(item));
      queue_.is_asked_ = false;
      queue_.changed_.notify_all();
    }

    /// Does both. If it returns false, the item is dropped and the producer should return.
    bool offer(Item item) const {
      if (!wait_for_room()) return false;
      put(std::move(item));
      return true;
    }

   private:
    Prefetcher& queue_;
  };

  using Producer = std::function<void(const Outlet&)>;

  /// The queue holds up to `capacity` items, and the producer one more. With a capacity of zero,
  /// there is room only while the consumer is asking for an item.
  Prefetcher(size_t capacity, Producer produce)
      : capacity_(capacity), produce_(std::move(produce)), thread_([this] { run(); }) {}
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  /// Leaves, and waits for the producer to return.
  ~Prefetcher() { leave(); }

  /// Gives nothing once the producer has returned. If it threw instead, this throws the same.
  std::optional<Item> next() {
    std::unique_lock lock(mutex_);
    ask();
    changed_.wait(lock, [&] { return is_answered(); });
    if (ready_.empty() && error_) std::rethrow_exception(error_);
    if (ready_.empty()) return std::nullopt;
    std::optional<Item> item = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return item;
  }

  /// Asks for the next item, and returns whether `next` would return at once.
  bool wait(double seconds) {
    std::unique_lock lock(mutex_);
    ask();
    return changed_.wait_for(lock, Seconds(seconds), [&] { return is_answered(); });
  }

  /// Waits until the producer is as far ahead as it may be, or has ended, and throws what it threw.
  /// If making an item is collective, ranks that settle after the same item and then leave have all
  /// made the same ones, so that none is left waiting for the others.
  void settle() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return (is_held_up_ && !has_room()) || has_ended_; });
    if (error_) std::rethrow_exception(error_);
  }

  /// Tells the producer that no more items are wanted, and does not wait for it.
  void leave() {
    const std::scoped_lock lock(mutex_);
    has_left_ = true;
    changed_.notify_all();
  }

  /// Returns whether the producer has ended within the time, and has let go of all that it held.
  bool wait_for_end(double seconds) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, Seconds(seconds), [&] { return has_ended_; });
  }

 private:
  using Seconds = std::chrono::duration<double>;

  bool has_room() const { return ready_.size() < capacity_ || is_asked_; }
  bool is_answered() const { return !ready_.empty() || has_ended_; }

  void ask() {
    is_asked_ = ready_.empty();
    changed_.notify_all();
  }

  void run() {
    std::exception_ptr error;
    try {
      produce_(Outlet(*this));
    } catch (...) {
      error = std::current_exception();
    }
    produce_ = nullptr;
    const std::scoped_lock lock(mutex_);
    error_ = error;
    has_ended_ = true;
    changed_.notify_all();
  }

  size_t capacity_;
  Producer produce_;
  /// Guards everything from here to the thread.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> ready_;
  bool is_asked_ = false, is_held_up_ = false, has_left_ = false, has_ended_ = false;
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace squall
