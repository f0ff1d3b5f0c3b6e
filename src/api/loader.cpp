// An epoch's thread makes a batch, waits until its caller asks for that or leaves, and then has the
// ranks vote. It hands the batch over only if none has left, so all end at the same step. While the
// caller works on one batch, the thread makes the next.
#include <thread>

#include "api/seeds.h"
#include "base/log.h"
#include "base/parallel.h"
#include "config/task_config.h"

namespace squall::api {

struct Epoch::State {
  std::shared_ptr<Ranks::State> ranks;
  bool asked = false, left = false, ended = false;
  std::optional<Batch> ready;
  std::exception_ptr error;

  bool answered() const { return ready || ended; }
};

struct Loader::State {
  State(const Graph& graph, const Sampling& sampling) : maker(graph, sampling) {}

  BatchMaker maker;
  SeedSource source;
  std::shared_ptr<Group> group = maker.shared->ranks->spare_group();
  std::shared_ptr<Epoch::State> latest;
};

namespace {

void deliver(Loader::State& loader, Epoch::State& epoch, int64_t first, int64_t end) {
  Ranks::State& ranks = *epoch.ranks;
  for (int64_t index = first; index < end; ++index) {
    Batch batch = loader.maker.make(*loader.group, loader.source, index);
    std::unique_lock lock(ranks.mutex);
    ranks.changed.wait(lock, [&] { return epoch.asked || epoch.left || ranks.finished; });
    const bool leaving = epoch.left || ranks.finished;
    lock.unlock();
    const std::vector<int> leavers =
        loader.group->gather("next batch", std::vector<int>(int{leaving}, loader.group->rank()));
    if (!leavers.empty() && std::ssize(leavers) < loader.group->size())
      log_info("note: rank {} has left its loop over a loader, so all ranks do", leavers.front());
    if (!leavers.empty()) return;
    lock.lock();
    epoch.ready = std::move(batch);
    epoch.asked = false;
    ranks.changed.notify_all();
  }
}

/// The loader's group is free only once the epoch `before` has ended.
void run_epoch(std::shared_ptr<Loader::State> loader, Epoch::State& epoch,
               const Epoch::State* before, int64_t first, int64_t end) {
  Ranks::State& ranks = *epoch.ranks;
  loop_threads() = 1;
  std::unique_lock lock(ranks.mutex);
  ranks.changed.wait(lock, [&] { return before == nullptr || before->ended; });
  std::exception_ptr error = before != nullptr ? before->error : nullptr;
  lock.unlock();
  try {
    if (!error) deliver(*loader, epoch, first, end);
  } catch (...) {
    error = std::current_exception();
  }
  loader.reset();
  lock.lock();
  epoch.error = error;
  epoch.ended = true;
  --ranks.running_epochs;
  ranks.changed.notify_all();
}

Sampling with_link_splits(Sampling sampling) {
  if (sampling.link_splits.empty()) sampling.link_splits = TaskConfig().mask_fields;
  return sampling;
}

}  // namespace

bool Epoch::wait(double seconds) {
  Ranks::State& ranks = *state_->ranks;
  std::unique_lock lock(ranks.mutex);
  if (state_->answered()) return true;
  state_->asked = true;
  ranks.changed.notify_all();
  return ranks.changed.wait_for(lock, std::chrono::duration<double>(seconds),
                                [&] { return state_->answered(); });
}

std::optional<Batch> Epoch::next() {
  while (!wait(3600)) continue;
  const std::scoped_lock lock(state_->ranks->mutex);
  if (!state_->ready && state_->error) std::rethrow_exception(state_->error);
  return std::exchange(state_->ready, std::nullopt);
}

void Epoch::leave() {
  if (!state_) return;
  const std::scoped_lock lock(state_->ranks->mutex);
  state_->left = true;
  state_->ranks->changed.notify_all();
}

Loader::Loader(const Graph& graph, const NodeSeeds& seeds, const Order& order,
               const Sampling& sampling)
    : Loader(std::make_shared<State>(graph, sampling)) {
  state_->source = node_seeds(state_->maker, seeds, order);
}

Loader::Loader(const Graph& graph, const LinkSeeds& seeds, const Order& order,
               const Sampling& sampling)
    : Loader(std::make_shared<State>(graph, with_link_splits(sampling))) {
  state_->source = link_seeds(state_->maker, seeds, order, with_link_splits(sampling).link_splits);
}

Loader Loader::sweep(const Graph& graph, const std::string& type, const Sampling& sampling) {
  Loader loader(std::make_shared<State>(graph, sampling));
  loader.state_->source = swept_seeds(loader.state_->maker, type);
  return loader;
}

int64_t Loader::steps() const { return state_->source.steps; }

Epoch Loader::epoch(int64_t number, int64_t first_step) {
  if (number < 0 || number > INT32_MAX) reject("the epoch is {}, and epochs count from 0", number);
  if (first_step < 0 || first_step > steps())
    reject("first_step is {}, and an epoch has {} steps", first_step, steps());
  const auto epoch = std::make_shared<Epoch::State>(state_->maker.shared->ranks);
  const auto before = std::exchange(state_->latest, epoch);
  Epoch{before}.leave();
  const std::scoped_lock lock(epoch->ranks->mutex);
  // A rank that fails must be able to exit while this thread waits for the others.
  std::thread([loader = state_, epoch, before, first = number * steps() + first_step,
               end = (number + 1) * steps()]() mutable {
    run_epoch(std::move(loader), *epoch, before.get(), first, end);
  }).detach();
  ++epoch->ranks->running_epochs;
  return Epoch(epoch);
}

}  // namespace squall::api
