#include "engine/device/ring_start.h"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "support/ranks.h"

namespace squall {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Counts the rings that are alive.
class CountedRing final : public backend::Ring {
 public:
  explicit CountedRing(std::atomic<int>& alive) : alive_(alive) { ++alive_; }
  ~CountedRing() override { --alive_; }
  void sum(float* /*values*/, int64_t /*count*/) override {}
  void exchange(std::span<const backend::Parcel> /*outgoing*/,
                std::span<const backend::Parcel> /*incoming*/) override {}
  void wait(const backend::Mark& /*mark*/) override {}

 private:
  std::atomic<int>& alive_;
};

std::string some_id() { return "id"; }

TEST(RingStart, AllRanksJoinWithTheIdOfTheFirst) {
  std::atomic<int> alive = 0;
  on_ranks({3, 1}, [&](const Layout& layout, const World& world) {
    const auto join = [&](const std::string& id) {
      EXPECT_EQ(id, "of rank 0");
      return std::make_unique<CountedRing>(alive);
    };
    const auto new_id = [&] { return fmt::format("of rank {}", layout.rank); };
    const StartedRing started = start_ring(world.group(), {new_id, join});
    EXPECT_NE(started.ring, nullptr);
    EXPECT_EQ(started.why_not, "");
  });
}

TEST(RingStart, AllRanksGoWithoutIfOneFailsAndHearOfTheFirstFailure) {
  std::atomic<int> alive = 0;
  on_ranks({3, 1}, [&](const Layout& layout, const World& world) {
    const auto join = [&](const std::string& /*id*/) {
      if (layout.rank == 1) return std::make_unique<CountedRing>(alive);
      if (layout.rank == 2) throw std::runtime_error("invalid device ordinal");
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      throw std::runtime_error("no answer from the other ranks");
    };
    const StartedRing started = start_ring(world.group(), {some_id, join});
    EXPECT_THAT(started.why_not, testing::StartsWith("on rank 2, invalid device ordinal."));
    world.group().barrier("all have returned");
    EXPECT_EQ(alive, 0);
    world.group().barrier("all have counted");
  });
}

TEST(RingStart, NoRankWaitsForARingThatHasNoId) {
  on_ranks({2, 1}, [&](const Layout& /*layout*/, const World& world) {
    const auto new_id = []() -> std::string { throw std::runtime_error("no interface"); };
    const auto join = [](const std::string& /*id*/) {
      ADD_FAILURE() << "a rank tried to join";
      return nullptr;
    };
    EXPECT_THAT(start_ring(world.group(), {new_id, join}).why_not,
                testing::StartsWith("on rank 0, no interface."));
  });
}

TEST(RingStart, AFailureNamesWhatIsKnownToCauseOne) {
  Group alone;
  const auto join = [](const std::string& /*id*/) -> std::unique_ptr<backend::Ring> {
    throw std::runtime_error("unhandled system error");
  };
  RingStarter starter{some_id, join, /*has_hidden_peers=*/false, "/absent"};
  EXPECT_EQ(start_ring(alone, starter).why_not, "on rank 0, unhandled system error.");
  // Nothing is free in this file system.
  starter.shared_memory = "/proc";
  EXPECT_THAT(start_ring(alone, starter).why_not,
              testing::AllOf(HasSubstr("--shm-size"), Not(HasSubstr("srun"))));
  starter.has_hidden_peers = true;
  EXPECT_THAT(start_ring(alone, starter).why_not, HasSubstr("--gpus-per-node"));
}

}  // namespace
}  // namespace squall
