// The simulation catches faults in kernels.
#include <set>

#include "job_test.h"
#include "simulated_threads.h"

namespace squall::simt {
namespace {

struct Board {
  std::array<int32_t, kBlockThreads> cells;
};

/// Each thread passes its index to the thread opposite.
struct Mirror {
  bool has_barrier;
  Ints out;

  void operator()(Thread thread, Board& board) const {
    board.cells[thread.index] = thread.index;
    if (has_barrier) sync_block();
    out[thread.index] = board.cells[kBlockThreads - 1 - thread.index];
  }
};

/// The threads from `first` up to `end` stay away from a meeting.
struct Shirk {
  bool is_barrier;
  int32_t first, end;

  void operator()(Thread thread) const {
    if (thread.index >= first && thread.index < end) return;
    is_barrier ? sync_block() : void(ballot(true));
  }
};

class Faults : public JobTest {
 protected:
  void TearDown() override {
    unsetenv("SIMULATED_DEVICE_ORDER");
    unsetenv("SIMULATED_DEVICE_FAULT");
  }

  template <typename Shared, typename Job>
  void run_own(const Job& job) {
    simulation::run_family(Family<Shared, Job>(), lay_out<Family<Shared, Job>>(1, job));
  }

  void finish(const Launch& launch) {
    backend::launch(0, launch);
    backend::mark(0)->wait();
  }
};

TEST_F(Faults, AKernelWithoutItsBarrierReadsGarbageInEitherOrder) {
  std::vector<int32_t> expected;
  for (int32_t i = kBlockThreads - 1; i >= 0; --i) expected.push_back(i);
  for (const char* order : {"forwards", "backwards"}) {
    setenv("SIMULATED_DEVICE_ORDER", order, 1);
    const Ints out = filled(kBlockThreads, 0);
    run_own<Board>(Mirror{true, out});
    EXPECT_EQ(get(out), expected);
    run_own<Board>(Mirror{false, out});
    EXPECT_EQ(std::ranges::count(get(out), -1), kBlockThreads / 2);
    EXPECT_EQ(get(out)[0] == -1, order[0] == 'f');
  }
}

TEST_F(Faults, TheOrderOfBlocksAndThreadsChangesFromLaunchToLaunch) {
  constexpr int32_t kEdges = 2 * kBlockThreads;
  std::set<int64_t> first_blocks, first_threads;
  for (int launch = 0; launch < 40; ++launch) {
    const Ints turns = filled(kEdges, -1);
    run(2, TakeTurns{view(filled(kEdges, 0)), stored(kEdges), filled(1, 0), turns});
    const std::vector<int32_t> taken = get(turns);
    const int64_t first = std::ranges::find(taken, 0) - taken.begin();
    first_blocks.insert(first / kBlockThreads);
    first_threads.insert(first % kBlockThreads);
  }
  EXPECT_EQ(first_blocks.size(), 2);
  EXPECT_GT(first_threads.size(), 10);
}

TEST_F(Faults, AMissedMeetingEndsTheProcess) {
  run_own<InWarps>(Shirk{false, 32, 64});
  EXPECT_DEATH(run_own<InWarps>(Shirk{false, 40, 41}), "job Shirk .* is missed.* its warp");
  EXPECT_DEATH(run_own<InWarps>(Shirk{true, 32, 64}), "job Shirk .* is missed.* its block");
  EXPECT_DEATH(run_own<Alone>(Shirk{false, 0, 0}), "`Alone` cannot meet");
}

TEST_F(Faults, ABadAccessNamesItsJobAndFamily) {
  const Ints out = filled(10, 0);
  EXPECT_DEATH(finish(launch_of(1, FillInts{stored(11), 1, out})),
               "job FillInts of Family<Alone, .* thread 10: element 10 is out of bounds");
  EXPECT_DEATH(finish(launch_of(1, Invert{given<int32_t>({-1}), stored(1), out})),
               "job Invert .* element -1 is out of bounds");
  int32_t on_host = 0;
  EXPECT_DEATH(finish(launch_of(1, FillInts{stored(1), 1, {&on_host, 1}})), "not device memory");
  EXPECT_DEATH(finish(launch_of(1, FillInts{stored(1), 1, {}})), "an absent array");
  const Ints askew{reinterpret_cast<int32_t*>(reinterpret_cast<char*>(out.data) + 2), 1};
  EXPECT_DEATH(finish(launch_of(1, FillInts{stored(1), 1, askew})), "not aligned to 4");
  Launch cut_short = launch_of(1, FillInts{stored(1), 1, out});
  --cut_short.jobs.size;
  EXPECT_DEATH(finish(cut_short), "job FillInts .* out of bounds");
}

TEST_F(Faults, AFaultyDeviceGetsSumsAndProductsWrong) {
  const Floats in = put<float>({-1, 2}), sum = filled(2, 0.0F), product = filled(1, 0.0F);
  const Summand summand{.source = {.floats = view(in)},
                        .width = 2,
                        .walk = Walk::kOne,
                        .count = stored(1),
                        .scale = 1,
                        .head_width = 2,
                        .joined_heads = 1};
  for (const bool is_faulty : {false, true}) {
    if (is_faulty) setenv("SIMULATED_DEVICE_FAULT", "1", 1);
    run(1, Sum{given<Summand>({summand}), {sum}, stored(1), {}, 2});
    run(1, Product{{in, 2}, {in, 1}, {product, 1}, stored(1), stored(2), 1});
    EXPECT_EQ(get(sum) != get(in), is_faulty);
    EXPECT_EQ(get(product)[0] != 5, is_faulty);
  }
}

}  // namespace
}  // namespace squall::simt
