// Adds many rows, the "terms", into fewer rows without a scatter. A counting sort groups pointers
// to the terms by the row that they add to, and then one thread sums each row. The sort is stable,
// so the terms are added in the order given, whatever the number of threads.
#pragma once

#include <numeric>

#include "engine/kernels/rows.h"

namespace squall {

/// Holds, for each row of a result, pointers to the terms that add up to it.
class RowSums {
 public:
  /// `list(visit)` must call `visit(row, term)` for every term. It is run twice, and must give the
  /// same terms in the same order both times.
  RowSums(int64_t rows, int64_t width, const auto& list) : width_(width), offsets_(rows + 2, 0) {
    list([&](int64_t row, const float* /*term*/) { ++offsets_[row + 2]; });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    terms_.resize(offsets_.back());
    list([&](int64_t row, const float* term) { terms_[offsets_[row + 1]++] = term; });
    offsets_.pop_back();
  }

  Matrix to_matrix() const;
  /// Returns the sums as a view. A row that has a single term points at that term instead of a
  /// copy, so the view holds on to `owner`, which must keep the terms alive.
  RowView to_view(const std::shared_ptr<const void>& owner) const;

 private:
  int64_t width_;
  Buffer<int64_t> offsets_;
  Buffer<const float*> terms_;
};

}  // namespace squall
