#include <gmock/gmock.h>

#include <numeric>

#include "support/ranks.h"

namespace squall {
namespace {

class Ranks : public testing::TestWithParam<int> {};

std::vector<int> letter(int from, int to) {
  std::vector<int> values((from + 2 * to) % 3 * size_t{700});
  std::iota(values.begin(), values.end(), 10000 * from + 1000 * to);
  return values;
}

TEST(Message, NarrowsIntegersOnlyIfTheyAllFit) {
  const Buffer<int64_t> small = {0, 7, UINT32_MAX, 1}, large = {0, 7, int64_t{UINT32_MAX} + 1, 1};
  Message narrow, wide;
  narrow.put_narrow(small);
  wide.put_narrow(large);
  EXPECT_EQ(wide.bytes().size() - narrow.bytes().size(), 4 * small.size());
  EXPECT_EQ(narrow.take_narrow<int64_t>(), small);
  EXPECT_EQ(wide.take_narrow<int64_t>(), large);
}

TEST_P(Ranks, ExchangeDeliversUnevenAndEmptyMessagesInChunks) {
  const auto body = [](const Layout& layout, const World& world) {
    std::vector<Message> outgoing(layout.hosts);
    for (int to = 0; to < layout.hosts; ++to) outgoing[to].put(letter(layout.rank, to));
    std::vector<Message> incoming = world.group().exchange("letters", std::move(outgoing));
    for (int from = 0; from < layout.hosts; ++from) {
      EXPECT_TRUE(std::ranges::equal(incoming[from].take<int>(), letter(from, layout.rank)));
    }
  };
  on_ranks({.hosts = GetParam()}, body, /*chunk_bytes=*/256);
}

TEST_P(Ranks, SumsAnArrayLongerThanAChunk) {
  const auto body = [](const Layout& layout, const World& world) {
    std::vector<float> values(1000);
    std::iota(values.begin(), values.end(), layout.rank);
    world.group().sum_in_place("sum", values);
    const int ranks = layout.hosts, offset = ranks * (ranks - 1) / 2;
    for (int i = 0; i < 1000; ++i) EXPECT_EQ(values[i], ranks * i + offset);
  };
  on_ranks({.hosts = GetParam()}, body, /*chunk_bytes=*/256);
}

INSTANTIATE_TEST_SUITE_P(Counts, Ranks, testing::Values(1, 2, 3));

TEST(Group, RanksThatAreOutOfStepAllFail) {
  on_ranks({.hosts = 2}, [](const Layout& layout, const World& world) {
    EXPECT_THAT([&] { world.group().barrier(layout.rank == 0 ? "this" : "that"); },
                testing::ThrowsMessage<RunError>(testing::HasSubstr("out of step")));
  });
}

TEST(Group, APeerThatLeavesIsAnErrorAndNotAWait) {
  on_ranks({.hosts = 2}, [](const Layout& layout, const World& world) {
    world.group().barrier("both");
    if (layout.rank == 1) return;
    EXPECT_THROW(world.group().barrier("alone"), PeerError);
  });
}

}  // namespace
}  // namespace squall
