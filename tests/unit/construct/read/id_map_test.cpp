#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>

#include "construct/read/id_map.h"

namespace squall {
namespace {

RawIds batch_of(const std::vector<int>& numbers, bool as_text) {
  RawIds ids{as_text};
  for (const int number : numbers) {
    as_text ? ids.texts.push_back(std::to_string(number)) : ids.integers.push_back(number);
  }
  return ids;
}

TEST(IdMap, NumbersIdsAsAnOrderedMapWouldWhateverTheirType) {
  EXPECT_TRUE(rc::check([] {
    const auto some = rc::gen::container<std::vector<int>>(rc::gen::inRange(-50, 200));
    Workspace workspace(testing::TempDir(), *rc::gen::element(1 << 10, 1 << 26));
    IdMap map(workspace);
    std::map<int, int64_t> plain;
    for (int batch = 0; batch < 4; ++batch) {
      const std::vector<int> added = *some, asked = *some;
      map.add(batch_of(added, *rc::gen::arbitrary<bool>()));
      for (const int id : added) plain.try_emplace(id, plain.size());
      const Buffer<NodeNumber> found = map.find(batch_of(asked, *rc::gen::arbitrary<bool>()));
      for (size_t i = 0; i < asked.size(); ++i) {
        RC_ASSERT(found[i] == (plain.contains(asked[i]) ? plain[asked[i]] : kNoNode));
      }
    }
  }));
}

}  // namespace
}  // namespace squall
