// Runs the kernels thread by thread, as the GPU is told to.
// SIMULATED_DEVICE_FAULT makes the means wrong.
#include <algorithm>

#include "engine/device/backend.h"
#include "engine/simt/launch.h"
#include "simulation.h"

namespace squall::backend {
namespace {

using namespace elements;

void reveal(auto*&... addresses) { ((addresses = simulation::reveal(addresses)), ...); }

void reveal(AdamState& state) { reveal(state.values, state.first, state.second); }
void reveal(GatherRows& k) {
  reveal(k.resident, k.resident_halves, k.staged, k.staged_halves, k.places, k.out);
}
void reveal(CountUpdates& k) { reveal(k.places, k.steps, k.updates, k.out); }
void reveal(DropoutMask& k) { reveal(k.ids, k.out); }

void reveal(SumRuns& k) {
  reveal(k.table, k.offsets, k.members, k.scales, k.out);
  if (std::getenv("SIMULATED_DEVICE_FAULT") != nullptr) k.scales = nullptr;
}

void reveal(AdamRows& k) {
  reveal(k.state);
  reveal(k.gradients, k.places, k.steps);
}

void reveal(AdamDense& k) {
  reveal(k.state);
  reveal(k.gradients);
}

class SimulatedRecording final : public Recording {
 public:
  explicit SimulatedRecording(std::span<const simt::Launch> launches)
      : launches_(launches.begin(), launches.end()) {}

  void replay() override { std::ranges::for_each(launches_, simulation::run_now); }

 private:
  std::vector<simt::Launch> launches_;
};

struct SimulatedMark final : Mark {
  void wait() const override {}
};

}  // namespace

void run(int /*device*/, const Kernel& kernel) {
  const auto launch = [](auto element) {
    reveal(element);
    const Grid grid(element.rows, element.width);
    // Backwards, since no kernel may count on an order.
    for (int64_t block = grid.blocks - 1; block >= 0; --block) {
      for (int thread = 0; thread < Grid::kBlockThreads; ++thread)
        grid.run_thread(element, block, thread);
    }
  };
  std::visit(launch, kernel);
}

void launch(int /*device*/, const simt::Launch& launch) { simulation::run_now(launch); }

std::unique_ptr<Recording> record(int /*device*/, std::span<const simt::Launch> launches) {
  return std::make_unique<SimulatedRecording>(launches);
}

std::unique_ptr<Mark> mark(int /*device*/) { return std::make_unique<SimulatedMark>(); }

}  // namespace squall::backend
