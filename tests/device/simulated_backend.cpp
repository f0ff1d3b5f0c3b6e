// The backend of the simulated device, which queues work on its default stream.
#include <algorithm>

#include "engine/device/backend.h"
#include "engine/simt/launch.h"
#include "simulated_counts.h"
#include "simulated_streams.h"
#include "simulation.h"

namespace squall::backend {
namespace {

using namespace elements;
using simulation::kDefaultStream;

void reveal(auto*&... addresses) { ((addresses = simulation::reveal(addresses)), ...); }

void reveal(AdamState& state) { reveal(state.values, state.first, state.second); }
void reveal(GatherRows& k) {
  reveal(k.resident, k.resident_halves, k.staged, k.staged_halves, k.places, k.out);
}
void reveal(CountUpdates& k) { reveal(k.places, k.steps, k.updates, k.out); }
void reveal(DropoutMask& k) { reveal(k.ids, k.out); }

void reveal(SumRuns& k) {
  reveal(k.table, k.offsets, k.members, k.scales, k.out);
  if (simulation::is_faulty()) k.scales = nullptr;
}

void reveal(AdamRows& k) {
  reveal(k.state);
  reveal(k.gradients, k.places, k.steps);
}

void reveal(AdamDense& k) {
  reveal(k.state);
  reveal(k.gradients);
}

bool has_blocks(const simt::Launch& launch) { return launch.blocks.size > 0; }

class SimulatedRecording final : public Recording {
 public:
  explicit SimulatedRecording(std::span<const simt::Launch> launches) {
    std::ranges::copy_if(launches, std::back_inserter(*launches_), has_blocks);
  }

  void replay() override {
    if (launches_->empty()) return;
    simulation::count_call(std::ssize(*launches_));
    simulation::enqueue(kDefaultStream,
                        [all = launches_] { std::ranges::for_each(*all, simulation::run_now); });
  }

 private:
  std::shared_ptr<std::vector<simt::Launch>> launches_ =
      std::make_shared<std::vector<simt::Launch>>();
};

class SimulatedMark final : public Mark {
 public:
  void wait() const override { simulation::wait(point_); }

 private:
  simulation::Point point_ = simulation::end_of(kDefaultStream);
};

}  // namespace

void run(int /*device*/, const Kernel& kernel) {
  const auto launch = [](auto element) {
    reveal(element);
    const Grid grid(element.rows, element.width);
    if (grid.blocks == 0) return;
    simulation::count_call(1);
    simulation::enqueue(kDefaultStream, [element, grid] {
      // Backwards, since no kernel may count on an order.
      for (int64_t block = grid.blocks - 1; block >= 0; --block) {
        for (int thread = 0; thread < Grid::kBlockThreads; ++thread)
          grid.run_thread(element, block, thread);
      }
    });
  };
  std::visit(launch, kernel);
}

void launch(int /*device*/, const simt::Launch& launch) {
  if (!has_blocks(launch)) return;
  simulation::count_call(1);
  simulation::enqueue(kDefaultStream, [launch] { simulation::run_now(launch); });
}

std::unique_ptr<Recording> record(int /*device*/, std::span<const simt::Launch> launches) {
  return std::make_unique<SimulatedRecording>(launches);
}

std::unique_ptr<Mark> mark(int /*device*/) { return std::make_unique<SimulatedMark>(); }

}  // namespace squall::backend
