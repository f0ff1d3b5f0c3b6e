#include "kernels/pair_dots.h"

#include <ATen/ops/zeros.h>

#include "base/parallel.h"
#include "kernels/simd.h"

namespace squall {

at::Tensor pair_dots(const at::Tensor& anchors, const at::Tensor& table,
                     std::span<const LocalId> candidates, int64_t count) {
  const Matrix left = as_matrix(anchors), right = as_matrix(table);
  const Matrix scores = Matrix::allocate(left.rows, count);
  parallel_for(left.rows * count, 1 << 13, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      scores.data[at] = simd::dot(left.row(at / count), right.row(candidates[at]), left.width);
    }
  });

  at::Tensor result = as_tensor(scores);
  record_backward({anchors, table}, {result}, [=](const Tensors& gradients) {
    Tensors results = {at::zeros({left.rows, left.width}), at::zeros({right.rows, right.width})};
    const Matrix to_left = as_matrix(results[0]), to_right = as_matrix(results[1]);
    const Matrix factors = as_matrix(gradients[0]);
    for (int64_t at = 0; at < left.rows * count; ++at) {
      const int64_t i = at / count, j = candidates[at];
      simd::add_scaled(to_left.row(i), right.row(j), factors.data[at], left.width);
      simd::add_scaled(to_right.row(j), left.row(i), factors.data[at], left.width);
    }
    return results;
  });
  return result;
}

}  // namespace squall
