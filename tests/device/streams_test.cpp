// The simulation catches missing waits and memory that is reused too early, and it counts.
#include <ATen/ops/empty.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "engine/kernels/tensors.h"
#include "job_test.h"
#include "simulated_counts.h"
#include "simulated_memory.h"
#include "simulated_streams.h"

namespace squall::simt {
namespace {

using simulation::counts;

constexpr int32_t kSize = 16, kGarbage = -1;

class Streams : public JobTest {
 protected:
  void SetUp() override {
    JobTest::SetUp();
    const c10::impl::VirtualGuardImpl guard(device.type());
    kernels = guard.getDefaultStream(device);
    copies = guard.getStreamFromGlobalPool(device);
    fill_other = fill(filled(kSize, 0), 1);
  }
  void TearDown() override { simulation::wait_for_device(); }

  at::Tensor fresh(int64_t size = kSize) const {
    return at::empty({size}, at::TensorOptions(device).dtype(at::kInt));
  }
  static at::Tensor pinned(int32_t value) { return pinned_tensor({kSize}, at::kInt).fill_(value); }
  static Ints array(const at::Tensor& tensor) {
    return {tensor.data_ptr<int32_t>(), tensor.numel()};
  }
  static int32_t last(const at::Tensor& tensor) { return tensor[-1].item<int32_t>(); }

  /// Making a launch waits for the device, so tests make theirs before they queue anything.
  Launch fill(Ints out, int32_t value) { return launch_of(1, FillInts{{{}, kSize}, value, out}); }

  static void order(c10::Stream first, c10::Stream second) {
    c10::Event event(first.device_type());
    event.record(first);
    event.block(second);
  }

  c10::Device device = simulation::own_device();
  c10::Stream kernels{c10::Stream::DEFAULT, device}, copies = kernels;
  Launch fill_other;
};

TEST_F(Streams, ResultsLandOnlyAsFarAsTheHostHasWaited) {
  const at::Tensor values = fresh(), early = pinned(0), late = pinned(0);
  backend::launch(0, fill(array(values), 5));
  early.copy_(values, /*non_blocking=*/true);
  const auto mark = backend::mark(0);
  late.copy_(values, /*non_blocking=*/true);
  EXPECT_EQ(last(early), 0);
  mark->wait();
  EXPECT_EQ(last(early), 5);
  EXPECT_EQ(last(late), 0);
}

TEST_F(Streams, AReplayRunsInOrderAndOutlivesItsRecording) {
  const at::Tensor values = fresh();
  auto recording = backend::record(0, std::array{fill(array(values), 5), fill(array(values), 6)});
  EXPECT_EQ(last(values), kGarbage);
  recording->replay();
  recording.reset();
  EXPECT_EQ(last(values), 6);
}

TEST_F(Streams, ACopyReadsPinnedMemoryLateAndKeepsItFromBeingFreed) {
  const at::Tensor reused = pinned(1), first = fresh(), second = fresh(), third = fresh();
  ASSERT_TRUE(reused.is_pinned());
  first.copy_(reused, /*non_blocking=*/true);
  reused.fill_(2);
  second.copy_(pinned(3), /*non_blocking=*/true);
  const at::Tensor pageable = at::empty({kSize}, at::kInt).fill_(4);
  third.copy_(pageable, /*non_blocking=*/true);
  pageable.fill_(5);
  EXPECT_EQ(last(first), 2);
  EXPECT_EQ(last(second), 3);
  EXPECT_EQ(last(third), 4);
}

TEST_F(Streams, OneStreamSeesAnothersWorkOnlyAfterAnEvent) {
  const at::Tensor values = fresh();
  {
    const c10::StreamGuard guard(copies);
    values.copy_(pinned(7), /*non_blocking=*/true);
  }
  EXPECT_EQ(last(values), kGarbage);
  order(copies, kernels);
  EXPECT_EQ(last(values), 7);
  backend::launch(0, fill(array(values), 8));
  const c10::StreamGuard guard(copies);
  EXPECT_EQ(last(values), 7);
  order(kernels, copies);
  EXPECT_EQ(last(values), 8);
}

TEST_F(Streams, AFreedBlockLastsOnlyForTheStreamsThatItIsKnownTo) {
  for (const auto& [owner, is_recorded] :
       {std::pair{kernels, false}, {copies, true}, {copies, false}}) {
    at::Tensor source;
    {
      const c10::StreamGuard guard(owner);
      source = fresh().copy_(pinned(9));
    }
    if (is_recorded) source.record_stream(kernels);
    const at::Tensor target = fresh().copy_(source);
    source.reset();
    EXPECT_EQ(last(target) == 9, owner == kernels || is_recorded);
  }
}

TEST_F(Streams, ANewBlockIsNotReadyForAnotherStreamUntilItsOwnHasCaughtUp) {
  for (const bool waits : {true, false}) {
    backend::launch(0, fill_other);
    const at::Tensor values = fresh();
    if (waits) order(kernels, copies);
    {
      const c10::StreamGuard guard(copies);
      values.copy_(pinned(7));
    }
    EXPECT_EQ(last(values), waits ? 7 : kGarbage);
  }
}

TEST_F(Streams, AHugeBlockIsGarbageThatTakesNoMemory) {
  const auto peak_kilobytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const int64_t before = peak_kilobytes();
  const at::Tensor huge = fresh((int64_t{1} << 30) + 3);
  huge.narrow(0, 0, kSize).copy_(pinned(1));
  EXPECT_EQ(huge[0].item<int32_t>(), 1);
  EXPECT_EQ(huge[1 << 29].item<int32_t>(), kGarbage);
  EXPECT_EQ(last(huge), kGarbage);
  EXPECT_LT(peak_kilobytes() - before, 100'000);
}

/// How much `work` adds to each of the counts.
template <typename... Counts>
std::vector<int64_t> added_by(const std::function<void()>& work, const Counts&... each) {
  std::vector<int64_t> added = {-each.load()...};
  work();
  size_t i = 0;
  ((added[i++] += each), ...);
  return added;
}

using Added = std::vector<int64_t>;

TEST_F(Streams, LaunchesCallsAndCopiesAreCounted) {
  const at::Tensor values = fresh();
  const auto recording = backend::record(0, std::array{fill_other, Launch{}, fill_other});
  const auto added = [](const std::function<void()>& work) {
    return added_by(work, counts.launches, counts.calls, counts.copies, counts.bytes_to_device,
                    counts.bytes_to_host);
  };
  EXPECT_EQ(added([&] { backend::launch(0, fill_other); }), (Added{1, 1, 0, 0, 0}));
  EXPECT_EQ(added([&] { recording->replay(); }), (Added{2, 1, 0, 0, 0}));
  EXPECT_EQ(added([&] { values.copy_(pinned(1)); }), (Added{0, 1, 1, 64, 0}));
  EXPECT_EQ(added([&] { values.add(values).neg_(); }), (Added{2, 2, 0, 0, 0}));
  EXPECT_EQ(added([&] { fresh().view({4, 4}).t(); }), (Added{0, 0, 0, 0, 0}));
  EXPECT_EQ(added([&] { last(values); }), (Added{0, 1, 1, 0, 4}));
}

TEST_F(Streams, WaitsAndStallsAreCountedByThread) {
  const at::Tensor values = fresh();
  const auto added = [](const std::function<void()>& work) {
    return added_by(work, counts.main_waits, counts.main_stalls, counts.other_waits,
                    counts.other_stalls);
  };
  const auto elsewhere = [&] { std::jthread([&] { copies.synchronize(); }); };
  EXPECT_EQ(added([&] { values.copy_(pinned(1), true).neg_(); }), (Added{0, 0, 0, 0}));
  const auto mark = backend::mark(0);
  backend::launch(0, fill_other);
  EXPECT_EQ(added([&] { mark->wait(); }), (Added{1, 0, 0, 0}));
  EXPECT_EQ(added(elsewhere), (Added{0, 0, 1, 0}));
  EXPECT_EQ(added([&] { backend::mark(0)->wait(); }), (Added{0, 1, 0, 0}));
  EXPECT_EQ(added(elsewhere), (Added{0, 0, 0, 1}));
  EXPECT_EQ(added([&] { last(values); }), (Added{0, 1, 0, 0}));
  EXPECT_EQ(added([&] { values.nonzero(); }), (Added{0, 1, 0, 0}));
}

TEST_F(Streams, AProcessLeavesItsCountsWithOnlyTheHostsTime) {
  const auto folder = std::filesystem::path(testing::TempDir()) / std::to_string(getpid());
  const auto spin = [](double seconds) {
    for (const clock_t start = clock(); clock() - start < seconds * CLOCKS_PER_SEC;) continue;
  };
  const auto process = [&] {
    setenv("SIMULATED_DEVICE_COUNTS", folder.c_str(), 1);
    backend::launch(0, fill_other);
    simulation::enqueue(simulation::kDefaultStream, [&] { spin(0.6); });
    std::jthread(spin, 0.2).join();
    backend::mark(0)->wait();
    std::exit(0);
  };
  EXPECT_EXIT(process(), testing::ExitedWithCode(0), "");
  const auto written =
      nlohmann::json::parse(std::ifstream(std::filesystem::directory_iterator(folder)->path()));
  std::filesystem::remove_all(folder);
  EXPECT_EQ(written["launches"], counts.launches + 1);
  EXPECT_EQ(written["main_stalls"], counts.main_stalls + 1);
  EXPECT_NEAR(written["cpu_seconds"].get<double>(), 0.3, 0.12);
}

}  // namespace
}  // namespace squall::simt
