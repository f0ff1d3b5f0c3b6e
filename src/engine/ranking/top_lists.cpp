#include "engine/ranking/top_lists.h"

#include <algorithm>
#include <limits>

namespace squall {

TopLists::TopLists(int64_t queries, int64_t length, CandidateFacts facts)
    : length_(length),
      facts_(std::move(facts)),
      lists_(queries),
      floors_(queries, -std::numeric_limits<float>::infinity()) {}

void TopLists::offer(int64_t query, int64_t candidate, float score) {
  if (!(score >= floors_[query]) || facts_.is_left_out(query, candidate)) return;
  std::vector<Scored>& list = lists_[query];
  const Scored entry{score, facts_.original(candidate), candidate};
  if (is_full(query)) {
    if (!entry.beats(list.front())) return;
    std::ranges::pop_heap(list, &Scored::beats);
    list.pop_back();
  }
  list.push_back(entry);
  std::ranges::push_heap(list, &Scored::beats);
  if (is_full(query)) floors_[query] = list.front().score;
}

void TopLists::offer_all(const Scan& scan, int64_t first) {
  find_reaching(scan, floors_, [&](int64_t query, int64_t candidate, float score) {
    offer(query, first + candidate, score);
  });
}

std::vector<std::vector<Scored>> TopLists::release() && {
  for (std::vector<Scored>& list : lists_) std::ranges::sort_heap(list, &Scored::beats);
  return std::move(lists_);
}

}  // namespace squall
