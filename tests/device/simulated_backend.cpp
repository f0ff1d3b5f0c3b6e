// Runs the kernels thread by thread, as the GPU is told to.
// SIMULATED_DEVICE_FAULT makes the means wrong.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/text.h"
#include "engine/device/backend.h"
#include "simulation.h"

namespace squall::backend {
namespace {

namespace fs = std::filesystem;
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

/// Each rank leaves its values in a file for each other rank, which takes it away.
class FileRing final : public Ring {
 public:
  explicit FileRing(RingPlace place) : place_(std::move(place)) {}

  void sum(float* values, int64_t count) override {
    reveal(values);
    const auto bytes = static_cast<std::streamsize>(count * sizeof(float));
    ++round_;
    for (int rank = 0; rank < place_.size; ++rank) {
      const fs::path file = letter(place_.rank, rank), draft = file.string() + ".draft";
      std::ofstream(draft).write(reinterpret_cast<char*>(values), bytes);
      fs::rename(draft, file);
    }
    std::fill_n(values, count, 0.0F);
    std::vector<float> theirs(count);
    for (int rank = 0; rank < place_.size; ++rank) {
      const fs::path file = letter(rank, place_.rank);
      while (!fs::exists(file)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      std::ifstream(file).read(reinterpret_cast<char*>(theirs.data()), bytes);
      fs::remove(file);
      for (int64_t i = 0; i < count; ++i) values[i] += theirs[i];
    }
  }

  void exchange(std::span<const Parcel>, std::span<const Parcel>) override { fail("no exchange"); }
  void wait(const Mark& mark) override { mark.wait(); }

 private:
  fs::path letter(int from, int to) const {
    return fmt::format("{}-{}-{}-{}", place_.id, round_, from, to);
  }

  RingPlace place_;
  int64_t round_ = 0;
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

std::string new_ring_id() {
  return fs::temp_directory_path() / fmt::format("squall-ring-{}", getpid());
}

std::unique_ptr<Ring> join_ring(const RingPlace& place) {
  return std::make_unique<FileRing>(place);
}

}  // namespace squall::backend
