#include "learn/inputs/category_vectors.h"

#include "engine/device/transfer.h"
#include "engine/kernels/simd.h"

namespace squall {

TextVectors category_vectors(Model& model, const std::string& table, TokenLists lists) {
  const at::Tensor rows = model.tensor(table);
  Buffer<float> shares;
  for (int64_t i = 0; i < lists.size(); ++i)
    shares.push_back(1 / float(std::max<int64_t>(1, lists.length(i))));
  Matrix means = Matrix::zeros(lists.size(), rows.size(1));
  if (lists.tokens.empty()) return {means, [](const RowView& /*gradients*/) {}};
  const Matrix chosen = as_matrix(select_rows(rows.detach(), lists.tokens));
  simd::sum_runs(RowView::of(chosen).rows, lists.offsets, shares, means.width, means.data);
  return {means, [rows, shares, lists = std::move(lists)](const RowView& gradients) {
            const Matrix terms = Matrix::zeros(std::ssize(lists.tokens), gradients.width);
            for (int64_t i = 0; i < lists.size(); ++i) {
              for (int64_t at = lists.offsets[i]; at < lists.offsets[i + 1]; ++at)
                simd::add_scaled(terms.row(at), gradients.rows[i], shares[i], terms.width);
            }
            rows.grad().index_add_(0, index_tensor(lists.tokens, rows.device()),
                                   send_to(rows.device(), as_tensor(terms)));
          }};
}

}  // namespace squall
