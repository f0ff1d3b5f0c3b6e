// One thread does all of the model's work. It takes whatever has queued up while it was busy, so a
// lone request never waits for company, and batches grow with the load. A batch is answered by one
// model from start to end, which is what makes a swap safe.
#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "serve/protocol/answerer.h"

namespace squall {

/// Any thread may call its functions.
class Batcher {
 public:
  /// The thread that it starts calls `prepare_thread` first.
  Batcher(std::shared_ptr<Answerer> model, const std::function<void()>& prepare_thread);
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;
  ~Batcher();

  /// Waits for the reply, and throws the query's error if there is none.
  Reply answer(Query query);

  /// Batches that start from now on go to this model.
  void swap(std::shared_ptr<Answerer> model);
  std::shared_ptr<const Answerer> model() const;

  struct Counts {
    int64_t batches = 0, queries = 0, waiting = 0;
    /// The number of the model in use, from 1.
    int64_t generation = 1;
  };
  Counts counts() const;

 private:
  struct Waiting {
    Errand* errand;
    std::promise<void> settled;
  };

  void work();

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::shared_ptr<Answerer> model_;
  std::vector<Waiting> queue_;
  Counts counts_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace squall
