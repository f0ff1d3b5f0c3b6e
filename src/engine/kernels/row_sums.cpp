#include "engine/kernels/row_sums.h"

#include "base/parallel.h"
#include "engine/kernels/simd.h"

namespace squall {
namespace {

Matrix sum_runs(simd::RowPointers terms, std::span<const int64_t> offsets, int64_t width) {
  Matrix sums = Matrix::allocate(std::ssize(offsets) - 1, width);
  parallel_for(sums.rows, 1 << 10, [&](int64_t begin, int64_t end) {
    simd::sum_runs(terms.subspan(offsets[begin]), offsets.subspan(begin, end - begin + 1), {},
                   width, sums.row(begin));
  });
  return sums;
}

}  // namespace

Matrix RowSums::to_matrix() const { return sum_runs(terms_, offsets_, width_); }

RowView RowSums::to_view(const std::shared_ptr<const void>& owner) const {
  RowView view{Buffer<const float*>(offsets_.size() - 1), width_};
  Buffer<const float*> terms;
  Buffer<int64_t> offsets = {0}, summed;
  for (int64_t row = 0; row < view.size(); ++row) {
    const auto first = terms_.begin() + offsets_[row], end = terms_.begin() + offsets_[row + 1];
    if (end - first == 1) {
      view.rows[row] = *first;
      continue;
    }
    terms.insert(terms.end(), first, end);
    offsets.push_back(std::ssize(terms));
    summed.push_back(row);
  }
  const Matrix sums = sum_runs(terms, offsets, width_);
  for (int64_t i = 0; i < sums.rows; ++i) view.rows[summed[i]] = sums.row(i);
  view.owner = both(owner, sums.owner);
  return view;
}

}  // namespace squall
