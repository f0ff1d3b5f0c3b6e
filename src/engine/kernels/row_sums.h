#pragma once

#include <numeric>

#include "engine/kernels/rows.h"

namespace squall {

/// For each of some rows, the rows that add up to it, in the order in which they were given.
class RowSums {
 public:
  /// `list(visit)` calls `visit(row, term)` for every term, in the same order each time.
  RowSums(int64_t rows, int64_t width, const auto& list) : width_(width), offsets_(rows + 2, 0) {
    list([&](int64_t row, const float* /*term*/) { ++offsets_[row + 2]; });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    terms_.resize(offsets_.back());
    list([&](int64_t row, const float* term) { terms_[offsets_[row + 1]++] = term; });
    offsets_.pop_back();
  }

  Matrix to_matrix() const;
  /// A row's only term is not copied, so the view keeps the terms' `owner`.
  RowView to_view(const std::shared_ptr<const void>& owner) const;

 private:
  int64_t width_;
  Buffer<int64_t> offsets_;
  Buffer<const float*> terms_;
};

}  // namespace squall
