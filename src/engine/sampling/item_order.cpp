#include "engine/sampling/item_order.h"

#include <algorithm>

namespace squall {

std::vector<int64_t> ItemOrder::ordinals(int64_t index) const {
  const auto start_of = [&](int64_t step) {
    return batch > 0 ? std::min(count, step * batch)
                     : static_cast<int64_t>(__int128_t{count} * step / steps);
  };
  const Permutation order(key.with(index / steps), count);
  const int64_t begin = start_of(index % steps);
  const int64_t end = std::max(start_of(index % steps + 1), begin + int{never_empty});
  std::vector<int64_t> ordinals;
  for (int64_t i = begin; i < end; ++i) ordinals.push_back(first + order(i));
  return ordinals;
}

}  // namespace squall
