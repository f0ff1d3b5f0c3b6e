// Scores each anchor against its candidates, by a dot product or a negated distance. Candidates are
// read from the table where they lie, so no tensor with a row for each pair is ever made. In the
// backward pass, each of the two gradients is summed by one thread in the order of the pairs, so
// the result does not depend on the number of threads.
//
// In training with joint negatives, anchors that lie a fixed distance apart have the same
// negatives. For dot products, each such group's scores and gradients are then small products of
// matrices.
#include "engine/kernels/pair_scores.h"

#include <ATen/ops/zeros.h>

#include <cmath>

#include <algorithm>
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

/// Anchors that are `period` apart have the same candidates, except for the first.
struct SharedNegatives {
  Matrix anchors, table;
  std::span<const LocalId> candidates;
  int64_t count, period;

  std::span<const LocalId> of(int64_t anchor) const {
    return candidates.subspan(anchor * count + 1, count - 1);
  }

  /// Finds the period, and says whether the groups are large enough to gain from it.
  bool find_period() {
    constexpr int64_t kLeastSide = 8;
    if (count <= kLeastSide) return false;
    for (period = 1; period <= anchors.rows / kLeastSide; ++period) {
      if (std::ranges::equal(of(0), of(period))) break;
    }
    if (period > anchors.rows / kLeastSide) return false;
    for (int64_t i = period; i < anchors.rows; ++i) {
      if (!std::ranges::equal(of(i), of(i - period))) return false;
    }
    return true;
  }

  Matrix negatives_of(int64_t group) const {
    const Matrix rows = Matrix::allocate(count - 1, table.width);
    for (int64_t j = 0; j < rows.rows; ++j)
      std::copy_n(table.row(of(group)[j]), table.width, rows.row(j));
    return rows;
  }

  Buffer<float*> members(const Matrix& matrix, int64_t group) const {
    Buffer<float*> rows;
    for (int64_t i = group; i < matrix.rows; i += period) rows.push_back(matrix.row(i));
    return rows;
  }

  Matrix packed_members(const Matrix& matrix, int64_t group) const {
    const Buffer<float*> rows = members(matrix, group);
    return RowView{{rows.begin(), rows.end()}, matrix.width}.gather();
  }

  void score(int64_t group, const Matrix& scores) const {
    const int64_t width = table.width;
    const Matrix own = packed_members(anchors, group), negatives = negatives_of(group),
                 turned = Matrix::allocate(width, negatives.rows);
    simd::transpose({negatives.data, negatives.rows, width, width, turned.data, turned.width});
    simd::multiply_add({.a = own.data,
                        .a_row_stride = width,
                        .b = turned.data,
                        .b_stride = turned.width,
                        .c = members(scores, group),
                        .c_column = 1,
                        .depth = width,
                        .width = turned.width,
                        .overwrite = true});
    for (int64_t i = group; i < anchors.rows; i += period)
      *scores.row(i) = simd::dot(anchors.row(i), table.row(candidates[i * count]), width);
  }

  /// Sets the group's rows of `to_anchors`, and returns the gradients of its negatives.
  Matrix differentiate(int64_t group, const Matrix& factors, const Matrix& to_anchors) const {
    const int64_t width = table.width;
    const Matrix own = packed_members(anchors, group), shares = packed_members(factors, group),
                 negatives = negatives_of(group),
                 to_negatives = Matrix::allocate(negatives.rows, width);
    simd::multiply_add({.a = shares.data + 1,
                        .a_row_stride = count,
                        .b = negatives.data,
                        .b_stride = width,
                        .c = members(to_anchors, group),
                        .depth = negatives.rows,
                        .width = width,
                        .overwrite = true});
    simd::multiply_add({.a = shares.data + 1,
                        .a_row_stride = 1,
                        .a_depth_stride = count,
                        .b = own.data,
                        .b_stride = width,
                        .c = to_negatives.row_pointers(),
                        .depth = own.rows,
                        .width = width,
                        .overwrite = true});
    for (int64_t i = group; i < anchors.rows; i += period)
      simd::add_scaled(to_anchors.row(i), table.row(candidates[i * count]), *factors.row(i), width);
    return to_negatives;
  }
};

at::Tensor shared_scores(const SharedNegatives& shared, const Tensors& inputs) {
  const Matrix scores = Matrix::allocate(shared.anchors.rows, shared.count);
  parallel_for(shared.period, 1,
               [&](int64_t group, int64_t /*end*/) { shared.score(group, scores); });
  at::Tensor result = as_tensor(scores);
  record_backward(inputs, {result}, [shared](const Tensors& gradients) {
    const int64_t width = shared.table.width;
    const Matrix factors = as_matrix(gradients[0]),
                 to_anchors = Matrix::allocate(factors.rows, width),
                 to_table = Matrix::zeros(shared.table.rows, width);
    std::vector<Matrix> to_negatives(shared.period);
    parallel_for(shared.period, 1, [&](int64_t group, int64_t /*end*/) {
      to_negatives[group] = shared.differentiate(group, factors, to_anchors);
    });
    for (int64_t group = 0; group < shared.period; ++group) {
      for (int64_t j = 0; const LocalId row : shared.of(group))
        simd::add_scaled(to_table.row(row), to_negatives[group].row(j++), 1, width);
    }
    for (int64_t i = 0; i < factors.rows; ++i)
      simd::add_scaled(to_table.row(shared.candidates[i * shared.count]), shared.anchors.row(i),
                       *factors.row(i), width);
    return Tensors{as_tensor(to_anchors), as_tensor(to_table)};
  });
  return result;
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
  // Evaluation keeps to one way of scoring, in which a negative can tie with the truth exactly.
  if (SharedNegatives shared{left, right, candidates, count};
      pairing == Pairing::kDot && wants_gradient(table) && shared.find_period())
    return shared_scores(shared, {anchors, table});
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
