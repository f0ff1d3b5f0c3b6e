#include "engine/program/schedule.h"

#include <gmock/gmock.h>

#include <ranges>

#include "base/random.h"

namespace squall {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

/// Reads one buffer and changes another. Jobs that share a buffer add to it, in any order.
struct Toy {
  int family, from, to;
  Touch how;
  bool is_kept;

  uint64_t after(uint64_t old, uint64_t read, int number) const {
    return how == Touch::kShare ? old + mix(read + number) : mix(old ^ mix(read + number));
  }
};

JobOrder order_of(std::span<const Toy> toys) {
  JobOrder order;
  for (const Toy& toy : toys) {
    order.add(toy.family);
    order.touch(toy.from, Touch::kRead);
    order.touch(toy.to, toy.how);
    if (toy.is_kept) order.keep();
  }
  return order;
}

TEST(Schedule, GivesWhatTheOrderOfAddingGives) {
  constexpr int kBuffers = 12;
  for (int seed = 0; seed < 200; ++seed) {
    std::vector<Toy> toys;
    for (int i = 0; i < 40; ++i) {
      const auto below = [key = Key(seed).with(i)](int bound, int draw) {
        return static_cast<int>(key.below(bound, draw));
      };
      const int to = below(kBuffers, 0);
      toys.push_back({below(3, 1), (to + 1 + below(kBuffers - 1, 2)) % kBuffers, to,
                      below(2, 3) == 0 ? Touch::kShare : Touch::kWrite, to < 2});
    }
    std::vector<uint64_t> expected(kBuffers), actual(kBuffers);
    for (int i = 0; const Toy& toy : toys)
      expected[toy.to] = toy.after(expected[toy.to], expected[toy.from], i++);
    for (const std::vector<int>& launch : order_of(toys).launches()) {
      for (const int i : std::views::reverse(launch)) {
        ASSERT_EQ(toys[i].family, toys[launch[0]].family);
        actual[toys[i].to] = toys[i].after(actual[toys[i].to], actual[toys[i].from], i);
      }
    }
    ASSERT_THAT(std::span(actual).first(2), ElementsAre(expected[0], expected[1])) << seed;
  }
}

TEST(Schedule, JoinsJobsOfAFamilyAndDropsWhatIsNotNeeded) {
  const std::vector<Toy> toys = {{0, 0, 1, Touch::kWrite},
                                 {1, 1, 2, Touch::kShare, true},
                                 {0, 0, 3, Touch::kWrite},
                                 {1, 3, 2, Touch::kShare, true},
                                 {2, 2, 4, Touch::kWrite}};
  EXPECT_THAT(order_of(toys).launches(),
              ElementsAre(UnorderedElementsAre(0, 2), UnorderedElementsAre(1, 3)));
}

TEST(Schedule, KeepsTheHostsJobsApartAndInOrder) {
  const std::vector<Toy> toys = {{kHostFamily, 0, 1, Touch::kWrite},
                                 {kHostFamily, 0, 2, Touch::kWrite},
                                 {0, 2, 3, Touch::kWrite, true}};
  EXPECT_THAT(order_of(toys).launches(),
              ElementsAre(ElementsAre(0), ElementsAre(1), ElementsAre(2)));
}

TEST(Arena, ReusesOnlyMemoryThatIsOutOfUse) {
  std::vector<Lifetime> buffers;
  int64_t all_bytes = 0;
  for (int i = 0; i < 300; ++i) {
    const auto first = static_cast<int>(Key(1).below(50, i));
    buffers.push_back({Key(2).below(5000, i), first, first + static_cast<int>(Key(3).below(4, i))});
    all_bytes += buffers.back().bytes;
  }
  const auto [offsets, bytes] = lay_out(buffers);
  EXPECT_LT(bytes, all_bytes / 4);
  for (size_t i = 0; i < buffers.size(); ++i) {
    ASSERT_LE(offsets[i] + buffers[i].bytes, bytes);
    for (size_t j = 0; j < i; ++j) {
      if (buffers[i].last < buffers[j].first || buffers[j].last < buffers[i].first) continue;
      ASSERT_LE(std::min(offsets[i] + buffers[i].bytes, offsets[j] + buffers[j].bytes),
                std::max(offsets[i], offsets[j]));
    }
  }
}

}  // namespace
}  // namespace squall
