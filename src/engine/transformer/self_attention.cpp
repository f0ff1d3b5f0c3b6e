// Each head of each text is worked out alone, in the cache. Its weights are not kept, since the
// backward pass can make them again for less than it would cost to store them.
#include "engine/transformer/self_attention.h"

#include <cmath>

#include "base/parallel.h"
#include "engine/kernels/dropout.h"
#include "engine/kernels/simd.h"

namespace squall {
namespace {

/// Some columns of some rows of a matrix.
struct Window {
  float* data;
  int64_t rows, width, row_stride, column_stride = 1;

  static Window of(const Matrix& all) { return {all.data, all.rows, all.width, all.width}; }
  Window turned() const { return {data, width, rows, column_stride, row_stride}; }
};

class Head {
 public:
  Head(const SelfAttention& attention, int64_t index)
      : attention_(attention),
        model_(attention.piece.model),
        text_(index / model_.heads),
        head_(index % model_.heads),
        first_(attention.piece.texts.offsets[text_]),
        length_(attention.piece.texts.length(text_)),
        queries_(attention.only_first ? 1 : length_),
        width_(model_.width / model_.heads),
        scale_(1 / std::sqrt(static_cast<float>(width_))) {}

  void forward(const SelfAttention::Rows& inputs, const Matrix& out) {
    const Matrix weights = find_weights(inputs);
    drop(dropout(), weights, weights);
    multiply(Window::of(weights), of_tokens(inputs.values), of_queries(out));
  }

  /// `by_bucket` receives this head's share of the gradient of the biases.
  void backward(const SelfAttention::Rows& inputs, const Matrix& gradient,
                const SelfAttention::Rows& out, float* by_bucket) {
    const Matrix weights = find_weights(inputs), mask = dropout();
    const Matrix scores = Matrix::allocate(queries_, length_);
    drop(mask, weights, scores);
    multiply(Window::of(scores).turned(), of_queries(gradient), of_tokens(out.values));
    multiply(of_queries(gradient), Window::of(transposed(inputs.values)), Window::of(scores));
    drop(mask, scores, scores);
    for (int64_t i = 0; i < queries_; ++i) {
      float* row = scores.row(i);
      const float mean = simd::dot(row, weights.row(i), length_);
      simd::multiply_each(row, weights.row(i), nullptr, length_, row);
      simd::add_scaled(row, weights.row(i), -mean, length_);
      for (int64_t j = 0; model_.distance_buckets > 0 && j < length_; ++j)
        by_bucket[distance_bucket(j - i)] += row[j];
    }
    simd::scale(scores.data, scale_, queries_ * length_);
    multiply(Window::of(scores), of_tokens(inputs.keys), of_queries(out.queries));
    multiply(Window::of(scores).turned(), of_queries(inputs.queries), of_tokens(out.keys));
  }

 private:
  Window of_tokens(const Matrix& all) const {
    return {all.row(first_) + head_ * width_, length_, width_, all.width};
  }

  Window of_queries(const Matrix& all) const {
    return {all.row(attention_.only_first ? text_ : first_) + head_ * width_, queries_, width_,
            all.width};
  }

  Matrix transposed(const Matrix& all) const {
    Matrix result = Matrix::allocate(width_, length_);
    simd::transpose({of_tokens(all).data, length_, width_, all.width, result.data, length_});
    return result;
  }

  void multiply(const Window& left, const Window& right, const Window& out) {
    pointers_.resize(out.rows);
    for (int64_t i = 0; i < out.rows; ++i) pointers_[i] = out.data + i * out.row_stride;
    simd::multiply_add({.a = left.data,
                        .a_row_stride = left.row_stride,
                        .a_depth_stride = left.column_stride,
                        .b = right.data,
                        .b_stride = right.row_stride,
                        .c = pointers_,
                        .depth = left.width,
                        .width = out.width,
                        .overwrite = true});
  }

  Matrix find_weights(const SelfAttention::Rows& inputs) {
    Matrix scores = Matrix::allocate(queries_, length_);
    multiply(of_queries(inputs.queries), Window::of(transposed(inputs.keys)), Window::of(scores));
    simd::scale(scores.data, scale_, queries_ * length_);
    // By distance, from that of the first token as the last one sees it.
    Buffer<float> biases;
    for (int64_t distance = 1 - length_; model_.distance_buckets > 0 && distance < length_;
         ++distance)
      biases.push_back(
          attention_.distances.values[distance_bucket(distance) * model_.heads + head_]);
    for (int64_t i = 0; i < queries_; ++i) {
      if (!biases.empty()) simd::add_scaled(scores.row(i), &biases[length_ - 1 - i], 1, length_);
      simd::softmax(scores.row(i), length_);
    }
    return scores;
  }

  /// It has no rows if nothing is dropped.
  Matrix dropout() const {
    const auto key = attention_.piece.key_at(Piece::Site::kAttention, attention_.layer);
    if (!key) return {};
    Buffer<OriginalId> ids;
    for (const OriginalId token : attention_.token_ids.subspan(first_, queries_))
      ids.push_back(head_id(token, head_));
    return dropout_mask(*key, ids, length_, model_.attention_dropout);
  }

  static void drop(const Matrix& mask, const Matrix& from, const Matrix& to) {
    if (mask.rows > 0) {
      simd::multiply_each(from.data, mask.data, nullptr, from.rows * from.width, to.data);
    } else if (to.data != from.data) {
      std::ranges::copy(from.values(), to.data);
    }
  }

  const SelfAttention& attention_;
  const Architecture& model_;
  int64_t text_, head_, first_, length_, queries_, width_;
  float scale_;
  Buffer<float*> pointers_;
};

void for_heads(const Piece& piece, const auto& visit) {
  constexpr int64_t kHeadsAtOnce = 4;
  parallel_for(piece.texts.size() * piece.model.heads, kHeadsAtOnce,
               [&](int64_t begin, int64_t end) {
                 for (int64_t index = begin; index < end; ++index) visit(index);
               });
}

Matrix like(const Matrix& other) { return Matrix::allocate(other.rows, other.width); }

}  // namespace

Matrix SelfAttention::forward(const Rows& inputs) const {
  Matrix out = like(inputs.queries);
  for_heads(piece, [&](int64_t index) { Head(*this, index).forward(inputs, out); });
  return out;
}

SelfAttention::Rows SelfAttention::backward(const Rows& inputs, const Matrix& gradient) const {
  Rows out{like(inputs.queries), like(inputs.keys), like(inputs.values)};
  const int64_t heads = piece.model.heads;
  const Matrix shares = Matrix::zeros(piece.texts.size() * heads, piece.model.distance_buckets);
  for_heads(piece, [&](int64_t index) {
    Head(*this, index).backward(inputs, gradient, out, shares.row(index));
  });
  for (int64_t index = 0; index < shares.rows; ++index) {
    for (int64_t bucket = 0; bucket < shares.width; ++bucket)
      distances.gradient[bucket * heads + index % heads] += shares.row(index)[bucket];
  }
  return out;
}

}  // namespace squall
