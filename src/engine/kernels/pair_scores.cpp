// Scores each anchor against its candidates, by a dot product or a negated distance. Candidates are
// read from the table where they lie, so no tensor with a row for each pair is ever made. In the
// backward pass, each of the two gradients is summed by one thread in the order of the pairs, so
// the result does not depend on the number of threads.
#include "engine/kernels/pair_scores.h"

#include <ATen/ops/zeros.h>

#include <cmath>

#include "base/parallel.h"
#include "engine/kernels/simd.h"

namespace squall {
namespace {

/// Adds to `to` the gradient of the score with respect to `a`, times `factor`. Every pairing is
/// symmetric, so swapping the arguments gives the gradient for `b`. A distance has no derivative at
/// zero, and nothing is added there.
void add_gradient(Pairing pairing, const float* a, const float* b, int64_t width, float score,
                  float factor, float* to) {
  if (pairing == Pairing::kDot) return simd::add_scaled(to, b, factor, width);
  if (pairing == Pairing::kManhattan) {
#pragma omp simd
    for (int64_t j = 0; j < width; ++j)
      to[j] += factor * static_cast<float>(int{a[j] < b[j]} - int{a[j] > b[j]});
  } else if (pairing == Pairing::kEuclidean) {
    const float scale = score == 0 ? 0 : factor / score;
#pragma omp simd
    for (int64_t j = 0; j < width; ++j) to[j] += scale * (a[j] - b[j]);
  } else {
    for (int64_t j = 0, k = width / 2; k < width; ++j, ++k) {
      const float real = a[j] - b[j], imaginary = a[k] - b[k];
      const float modulus = std::sqrt(real * real + imaginary * imaginary);
      const float scale = modulus == 0 ? 0 : -factor / modulus;
      to[j] += scale * real;
      to[k] += scale * imaginary;
    }
  }
}

}  // namespace

float pair_score(Pairing pairing, const float* a, const float* b, int64_t width) {
  if (pairing == Pairing::kDot) return simd::dot(a, b, width);
  float sum = 0;
  if (pairing == Pairing::kManhattan) {
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < width; ++j) sum += std::abs(a[j] - b[j]);
  } else if (pairing == Pairing::kEuclidean) {
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < width; ++j) sum += (a[j] - b[j]) * (a[j] - b[j]);
    sum = std::sqrt(sum);
  } else {
    for (int64_t j = 0, k = width / 2; k < width; ++j, ++k) {
      sum += std::sqrt((a[j] - b[j]) * (a[j] - b[j]) + (a[k] - b[k]) * (a[k] - b[k]));
    }
  }
  return -sum;
}

at::Tensor pair_scores(Pairing pairing, const at::Tensor& anchors, const at::Tensor& table,
                       std::span<const LocalId> candidates, int64_t count) {
  const Matrix left = as_matrix(anchors), right = as_matrix(table);
  const Matrix scores = Matrix::allocate(left.rows, count);
  const int64_t pairs = left.rows * count, width = left.width;
  parallel_for(pairs, 1 << 13, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      if (at + 2 < end) simd::prefetch_row(right.row(candidates[at + 2]), width);
      scores.data[at] = pair_score(pairing, left.row(at / count), right.row(candidates[at]), width);
    }
  });

  at::Tensor result = as_tensor(scores);
  record_backward({anchors, table}, {result}, [=](const Tensors& gradients) {
    Tensors results = {at::zeros({left.rows, width}), at::zeros({right.rows, width})};
    const Matrix to_left = as_matrix(results[0]), to_right = as_matrix(results[1]);
    const Matrix factors = as_matrix(gradients[0]);
    // A candidate may occur in many pairs, so threads that divided the pairs would write the same
    // row. Instead, one thread takes the anchors' gradient and another the table's.
    parallel_for(2, 1, [&](int64_t side, int64_t /*end*/) {
      for (int64_t at = 0; at < pairs; ++at) {
        const int64_t i = at / count, j = candidates[at];
        if (at + 2 < pairs)
          simd::prefetch_row((side == 0 ? right : to_right).row(candidates[at + 2]), width);
        const float *a = left.row(i), *b = right.row(j);
        add_gradient(pairing, side == 0 ? a : b, side == 0 ? b : a, width, scores.data[at],
                     factors.data[at], side == 0 ? to_left.row(i) : to_right.row(j));
      }
    });
    return results;
  });
  return result;
}

}  // namespace squall
