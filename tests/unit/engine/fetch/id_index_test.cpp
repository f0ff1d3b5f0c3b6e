#include "engine/fetch/id_index.h"

#include <gtest/gtest.h>

#include <map>

#include "base/random.h"

namespace squall {
namespace {

TEST(IdIndex, NumbersIdsAsAMapDoesBeforeAndAfterItTurnsIntoATable) {
  constexpr int64_t kBound = 5000;
  for (NodeIndex index : {NodeIndex(), NodeIndex(kBound)}) {
    std::map<GlobalId, LocalId> numbers;
    for (const int64_t count : {3, 0, 40, 100, 2000, 1, 3000}) {
      std::vector<GlobalId> ids;
      Buffer<LocalId> expected;
      for (int64_t i = 0; i < count; ++i) {
        ids.push_back(GlobalId{Key(count).below(kBound, i)});
        expected.push_back(numbers.try_emplace(ids.back(), numbers.size()).first->second);
      }
      EXPECT_EQ(index.add(ids), expected);
      ASSERT_EQ(index.ids().size(), numbers.size());
      for (int64_t id = 0; id < kBound; ++id) {
        const auto found = index.find(GlobalId{id});
        ASSERT_EQ(found.has_value(), numbers.contains(GlobalId{id}));
        if (found) {
          ASSERT_EQ(index.ids()[*found], GlobalId{id});
        }
      }
    }
  }
}

}  // namespace
}  // namespace squall
