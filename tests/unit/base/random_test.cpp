#include "base/random.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

namespace squall {
namespace {

TEST(Random, TheMixerIsSplitMix64) {
  // The generator's first output from the seed 0.
  EXPECT_EQ(mix(0x9e3779b97f4a7c15ULL), 0xe220a8397b1dcdafULL);
}

TEST(Random, StreamsDoNotChange) {
  EXPECT_EQ(Key(0).with("rows").with(7).bits(3), 11766285629774904739ULL);
  const Permutation order(Key(1), 1000);
  EXPECT_EQ(order(0), 827);
  EXPECT_EQ(order(999), 670);
}

TEST(Random, APermutationTakesEveryIndexOnce) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    const int64_t size = *rc::gen::inRange<int64_t>(1, 3000);
    const Permutation order(Key(seed), size);
    std::set<int64_t> seen;
    for (int64_t i = 0; i < size; ++i) seen.insert(order(i));
    for (int64_t i = 0; i < size; ++i) RC_ASSERT(order.inverse(order(i)) == i);
    RC_ASSERT(std::ssize(seen) == size && *seen.begin() == 0 && *seen.rbegin() == size - 1);
  }));
}

TEST(Random, APermutationPutsAnIndexAnywhereAlike) {
  std::array<int, 7> counts{};
  for (uint64_t seed = 0; seed < 7000; ++seed) ++counts.at(Permutation(Key(seed), 7)(2));
  for (const int count : counts) EXPECT_NEAR(count, 1000, 120);
}

}  // namespace
}  // namespace squall
