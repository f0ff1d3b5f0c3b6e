#include "serve/http/batcher.h"

namespace squall {

Batcher::Batcher(std::shared_ptr<Answerer> model, const std::function<void()>& prepare_thread)
    : model_(std::move(model)), thread_([this, prepare_thread] {
        prepare_thread();
        work();
      }) {}

Batcher::~Batcher() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

Reply Batcher::answer(Query query) {
  Errand errand{std::move(query)};
  std::future<void> settled;
  {
    const std::scoped_lock lock(mutex_);
    settled = queue_.emplace_back(&errand).settled.get_future();
  }
  has_work_.notify_one();
  settled.get();
  if (errand.error) std::rethrow_exception(errand.error);
  return std::move(errand.reply);
}

void Batcher::swap(std::shared_ptr<Answerer> model) {
  // The old model is freed with the argument, once the lock has been given up.
  const std::scoped_lock lock(mutex_);
  model_.swap(model);
  ++counts_.generation;
}

std::shared_ptr<const Answerer> Batcher::model() const {
  const std::scoped_lock lock(mutex_);
  return model_;
}

Batcher::Counts Batcher::counts() const {
  const std::scoped_lock lock(mutex_);
  Counts counts = counts_;
  counts.waiting = std::ssize(queue_);
  return counts;
}

void Batcher::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [&] { return is_ending_ || !queue_.empty(); });
    if (queue_.empty()) return;
    std::vector<Waiting> batch = std::exchange(queue_, {});
    const std::shared_ptr<Answerer> model = model_;
    ++counts_.batches;
    counts_.queries += std::ssize(batch);
    lock.unlock();
    std::vector<Errand*> errands;
    for (const Waiting& waiting : batch) errands.push_back(waiting.errand);
    try {
      model->answer(errands);
    } catch (const std::exception&) {
      for (Errand* errand : errands) errand->error = std::current_exception();
    }
    for (Waiting& waiting : batch) waiting.settled.set_value();
  }
}

}  // namespace squall
