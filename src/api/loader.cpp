// An epoch's thread makes a batch, waits until its caller asks for that or leaves, and then has the
// ranks vote. It hands the batch over only if none has left, so all end at the same step. While the
// caller works on one batch, the thread makes the next.
#include "api/seeds.h"
#include "base/log.h"
#include "base/parallel.h"
#include "config/task_config.h"

namespace squall::api {

struct Loader::State {
  State(const Graph& graph, const Sampling& sampling) : maker(graph, sampling) {}

  BatchMaker maker;
  SeedSource source;
  std::shared_ptr<Group> group = maker.shared->ranks->spare_group();
  std::shared_ptr<Epoch::State> latest;
};

namespace {

void deliver(Loader::State& loader, int64_t first, int64_t end,
             const Prefetcher<MadeBatch>::Outlet& outlet) {
  loop_threads() = 1;
  Group& group = *loader.group;
  for (int64_t index = first; index < end; ++index) {
    MadeBatch batch = loader.maker.make(group, loader.source, index);
    const bool leaving = !outlet.wait_for_room();
    const std::vector<int> leavers =
        group.gather("next batch", std::vector<int>(int{leaving}, group.rank()));
    if (!leavers.empty() && std::ssize(leavers) < group.size())
      log_info("note: rank {} has left its loop over a loader, so all ranks do", leavers.front());
    if (!leavers.empty()) return;
    outlet.put(std::move(batch));
  }
}

/// Throws what the epoch's thread threw, because its group is then of no more use.
void await_end(Epoch::State& epoch) {
  while (!epoch.batches.wait_for_end(3600)) continue;
  epoch.batches.settle();
}

/// Collective.
void use_device(const std::shared_ptr<Loader::State>& loader) {
  if (loader->maker.move_to_device())
    loader->maker.shared->on_devices.emplace_back(
        std::shared_ptr<BatchMaker>(loader, &loader->maker));
}

Sampling with_link_splits(Sampling sampling) {
  if (sampling.link_splits.empty()) sampling.link_splits = TaskConfig().mask_fields;
  return sampling;
}

}  // namespace

bool Epoch::wait(double seconds) { return state_->batches.wait(seconds); }

std::optional<Batch> Epoch::next() {
  std::optional<MadeBatch> made = state_->batches.next();
  if (!made) return std::nullopt;
  if (made->hand_over) made->hand_over();
  return std::move(made->batch);
}

void Epoch::leave() {
  if (state_) state_->batches.leave();
}

Loader::Loader(const Graph& graph, const NodeSeeds& seeds, const Order& order,
               const Sampling& sampling)
    : Loader(std::make_shared<State>(graph, sampling)) {
  state_->source = node_seeds(state_->maker, seeds, order);
  use_device(state_);
}

Loader::Loader(const Graph& graph, const LinkSeeds& seeds, const Order& order,
               const Sampling& sampling)
    : Loader(std::make_shared<State>(graph, with_link_splits(sampling))) {
  state_->source = link_seeds(state_->maker, seeds, order, with_link_splits(sampling).link_splits);
  use_device(state_);
}

Loader Loader::sweep(const Graph& graph, const std::string& type, const Sampling& sampling) {
  Loader loader(std::make_shared<State>(graph, sampling));
  loader.state_->source = swept_seeds(loader.state_->maker, type);
  use_device(loader.state_);
  return loader;
}

int64_t Loader::steps() const { return state_->source.steps; }

Epoch Loader::epoch(int64_t number, int64_t first_step) {
  if (number < 0 || number > INT32_MAX) reject("the epoch is {}, and epochs count from 0", number);
  if (first_step < 0 || first_step > steps())
    reject("first_step is {}, and an epoch has {} steps", first_step, steps());
  const std::shared_ptr<Epoch::State> before = state_->latest;
  if (before) before->batches.leave();
  Ranks::State& ranks = *state_->maker.shared->ranks;
  const std::scoped_lock lock(ranks.mutex);
  std::erase_if(ranks.epochs, [](const auto& epoch) { return epoch->batches.wait_for_end(0); });
  const auto epoch = std::make_shared<Epoch::State>(
      [loader = state_, before, first = number * steps() + first_step,
       end = (number + 1) * steps()](const auto& outlet) {
        // The loader's group is free only once the epoch before has ended.
        if (before) await_end(*before);
        deliver(*loader, first, end, outlet);
      });
  ranks.epochs.push_back(state_->latest = epoch);
  if (ranks.finished) epoch->batches.leave();
  return Epoch(epoch);
}

}  // namespace squall::api
