#include "base/prefetcher.h"

#include <gmock/gmock.h>

#include <atomic>

namespace squall {
namespace {

using Numbers = Prefetcher<int>;

/// Offers 0, 1, 2 and so on, and counts the numbers that it has made.
Numbers::Producer counter(std::atomic<int>& made, int end) {
  return [&made, end](const Numbers::Outlet& outlet) {
    while (made < end) {
      if (!outlet.offer(made++)) return;
    }
  };
}

TEST(Prefetcher, GivesTheItemsInOrderAndThenNothing) {
  for (const size_t capacity : {0, 1, 5}) {
    std::atomic<int> made = 0;
    Numbers numbers(capacity, counter(made, 100));
    for (int i = 0; i < 100; ++i) ASSERT_EQ(numbers.next(), i);
    EXPECT_EQ(numbers.next(), std::nullopt);
  }
}

TEST(Prefetcher, SettlesAFixedNumberOfItemsAhead) {
  for (const int capacity : {0, 1, 3}) {
    std::atomic<int> made = 0;
    {
      Numbers numbers(capacity, counter(made, 100));
      for (int taken = 1; taken <= 20; ++taken) {
        numbers.next();
        numbers.settle();
        ASSERT_EQ(made, taken + capacity + 1);
      }
    }
    EXPECT_EQ(made, 20 + capacity + 1) << "leaving makes no further item";
  }
}

TEST(Prefetcher, ThrowsAnErrorAfterTheItemsThatCameBeforeIt) {
  Numbers numbers(4, [](const Numbers::Outlet& outlet) {
    outlet.offer(7);
    throw std::range_error("the second item");
  });
  ASSERT_TRUE(numbers.wait_for_end(60));
  EXPECT_EQ(numbers.next(), 7);
  EXPECT_THROW(numbers.next(), std::range_error);
  EXPECT_THROW(numbers.settle(), std::range_error);
}

}  // namespace
}  // namespace squall
