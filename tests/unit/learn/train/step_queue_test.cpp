#include "learn/train/step_queue.h"

#include <gtest/gtest.h>

#include <latch>

#include "support/ranks.h"

namespace squall {
namespace {

PrefetchGroups groups_for(const World& world, int threads) {
  PrefetchGroups groups;
  add_prefetch_groups(world, threads, groups);
  return groups;
}

TEST(StepQueue, RanksAgreeOnThreadsAndStopEarlyWithABoundedLead) {
  on_ranks({2, 1}, [](const Layout& layout, const World& world) {
    PrefetchGroups groups = groups_for(world, layout.rank == 0 ? 64 : 4);
    EXPECT_EQ(groups.size(), 3);
    std::atomic<int> made = 0;
    StepQueue<double> queue(groups, 5, 1000, [&](Group& group, int64_t index) {
      ++made;
      return group.sum("step", {double(index)})[0];
    });
    for (int index = 5; index < 15; ++index) EXPECT_EQ(queue.next(), 2 * index);
    queue.settle();
    EXPECT_EQ(made, 10 + 3);
    world.group().barrier("end");
  });
}

TEST(StepQueue, ThreadsWorkAtOnceAndAnErrorComesInItsTurn) {
  const World alone;
  PrefetchGroups groups = groups_for(alone, 4);
  std::latch all_started(3);
  StepQueue<int64_t> queue(groups, 0, 3, [&](Group& /*group*/, int64_t index) {
    all_started.arrive_and_wait();
    if (index == 2) reject("bad");
    return index;
  });
  EXPECT_EQ(queue.next(), 0);
  EXPECT_EQ(queue.next(), 1);
  EXPECT_THROW(queue.next(), InputError);
}

TEST(StepQueue, RanksThatFailInDifferentThreadsDoNotWaitForEachOther) {
  on_ranks({2, 1}, [](const Layout& layout, const World& world) {
    PrefetchGroups groups = groups_for(world, 3);
    world.group().barrier("joined");
    std::latch both_started(2);
    const auto run = [&] {
      StepQueue<int64_t> queue(groups, 0, 2, [&](Group& group, int64_t index) {
        both_started.arrive_and_wait();
        if (index == layout.rank) fail("out of memory");
        group.barrier("step");
        return index;
      });
      queue.next();
    };
    EXPECT_THROW(run(), RunError);
  });
}

}  // namespace
}  // namespace squall
