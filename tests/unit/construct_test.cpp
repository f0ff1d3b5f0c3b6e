#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>

#include "construct/balance.h"
#include "construct/id_map.h"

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
    IdMap map;
    std::map<int, int64_t> plain;
    for (int batch = 0; batch < 4; ++batch) {
      const std::vector<int> added = *some, asked = *some;
      map.add(batch_of(added, *rc::gen::arbitrary<bool>()));
      for (const int id : added) plain.try_emplace(id, plain.size());
      const Buffer<int64_t> found = map.find(batch_of(asked, *rc::gen::arbitrary<bool>()));
      for (size_t i = 0; i < asked.size(); ++i) {
        RC_ASSERT(found[i] == (plain.contains(asked[i]) ? plain[asked[i]] : IdMap::kAbsent));
      }
    }
  }));
}

TEST(Balance, EvensOutEveryKindOfLoadFromAnyStart) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    const int num_parts = *rc::gen::inRange(2, 9);
    const Key key(seed);
    std::vector<Load> loads;
    std::vector<int32_t> parts;
    for (int node = 0; node < 6000; ++node) {
      // The training items and the hubs all start in one partition, and the last is empty.
      loads.push_back({1, node < 40 ? 150 : key.below(9, node), node < 800 ? 1 : 0});
      parts.push_back(node * (num_parts - 1) / 6000);
    }
    balance(parts, num_parts, loads, nullptr, key);
    for (int kind = 0; kind < kLoadKinds; ++kind) {
      std::vector<double> held(num_parts);
      for (size_t node = 0; node < loads.size(); ++node)
        held[parts[node]] += double(loads[node][kind]);
      const double mean = double(total_load(loads)[kind]) / num_parts;
      for (const double load : held) RC_ASSERT(std::abs(load / mean - 1) <= 0.03);
    }
  }));
}

}  // namespace
}  // namespace squall
