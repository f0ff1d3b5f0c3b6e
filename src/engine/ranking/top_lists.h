#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/ids.h"
#include "engine/ranking/scan.h"

namespace squall {

/// A candidate in a query's list.
struct Scored {
  float score = 0;
  OriginalId original{};
  /// Its place among the candidates, or whatever else the caller knows it by.
  int64_t index = 0;

  /// Of equal scores, the node that came first in the input wins. No layout changes that.
  bool beats(const Scored& other) const {
    return score > other.score || (score == other.score && original < other.original);
  }
};

/// What a list must know of a candidate. It asks only about the few that might enter it, and may
/// ask from several threads.
struct CandidateFacts {
  std::function<OriginalId(int64_t candidate)> original;
  std::function<bool(int64_t query, int64_t candidate)> is_left_out;
};

/// The best candidates so far, for each of some queries.
class TopLists {
 public:
  TopLists(int64_t queries, int64_t length, CandidateFacts facts);

  /// Threads may offer to different queries at once. A candidate is offered to a query only once.
  void offer(int64_t query, int64_t candidate, float score);
  /// Offers all of the scan's candidates, whose numbers start at `first`.
  void offer_all(const Scan& scan, int64_t first = 0);

  /// By query: no lower score can enter its list.
  std::span<const float> floors() const { return floors_; }
  bool is_full(int64_t query) const { return std::ssize(lists_[query]) == length_; }
  /// Each list has its best first.
  std::vector<std::vector<Scored>> release() &&;

 private:
  int64_t length_;
  CandidateFacts facts_;
  /// Heaps, with the worst on top.
  std::vector<std::vector<Scored>> lists_;
  std::vector<float> floors_;
};

}  // namespace squall
