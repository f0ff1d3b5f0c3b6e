// The tokens of all texts are the rows of one matrix, so nothing is padded. If a text's vector is
// made from its first token alone, the last layer computes only that token's state.
//
// The backward pass is written out, so that it keeps only what is costly to make again. It redoes
// the dropout masks, the activations and the weights of attention.
#include "engine/transformer/packed_pass.h"

#include <cmath>

#include "base/parallel.h"
#include "engine/kernels/dropout.h"
#include "engine/kernels/simd.h"
#include "engine/transformer/self_attention.h"

namespace squall {
namespace {

using Weights = TransformerWeights<WeightView>;
using Affine = Weights::Affine;
using enum Piece::Site;

void for_rows(int64_t count, const auto& visit) {
  constexpr int64_t kRowsAtOnce = 32;
  parallel_for(count, kRowsAtOnce, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) visit(row);
  });
}

Matrix apply(const Affine& layer, const Matrix& x, int64_t outputs) {
  return linear(x, layer.weight, layer.bias, outputs);
}

/// Gives the gradient of x, added to `earlier` if that has rows.
Matrix pass_back(const Affine& layer, const Matrix& x, const Matrix& gradient,
                 Matrix earlier = {}) {
  if (earlier.rows == 0) earlier = Matrix::zeros(x.rows, x.width);
  linear_backward(gradient, x, layer.weight, layer.bias, earlier);
  return earlier;
}

Matrix activated(const Matrix& x) {
  Matrix out = Matrix::allocate(x.rows, x.width);
  for_rows(x.rows, [&](int64_t i) { simd::gelu(x.row(i), x.width, out.row(i)); });
  return out;
}

/// A layer norm, and what its gradient needs.
class Normed {
 public:
  /// Normalises `branch` plus any `residual`, and keeps the memory of the first.
  Matrix forward(const Affine& norm, Matrix branch, const Matrix& residual, double epsilon) {
    standard_ = std::move(branch);
    scales_.resize(standard_.rows);
    const int64_t width = standard_.width;
    Matrix out = Matrix::allocate(standard_.rows, width);
    for_rows(out.rows, [&](int64_t i) {
      float* row = standard_.row(i);
      if (residual.rows > 0) simd::add_scaled(row, residual.row(i), 1, width);
      scales_[i] = simd::standardise(row, width, static_cast<float>(epsilon));
      simd::multiply_each(row, norm.weight.values, norm.bias.values, width, out.row(i));
    });
    return out;
  }

  /// Turns the gradient of the result into that of the sum.
  void backward(const Affine& norm, const Matrix& gradient) const {
    add_column_sums(gradient, standard_, norm.weight.gradient);
    add_column_sums(gradient, {}, norm.bias.gradient);
    const int64_t width = gradient.width;
    const Buffer<float> ones(width, 1.0F);
    for_rows(gradient.rows, [&](int64_t i) {
      float* row = gradient.row(i);
      simd::multiply_each(row, norm.weight.values, nullptr, width, row);
      for (const float* along : {ones.data(), static_cast<const float*>(standard_.row(i))})
        simd::add_scaled(row, along, -simd::dot(row, along, width) / float(width), width);
      simd::scale(row, scales_[i], width);
    });
  }

 private:
  Matrix standard_;
  Buffer<float> scales_;
};

class PackedPass {
 public:
  PackedPass(Piece piece, Weights weights)
      : piece_(std::move(piece)),
        weights_(std::move(weights)),
        width_(piece_.model.width),
        positions_(piece_.positions()),
        token_ids_(piece_.token_ids()) {
    for (int64_t text = 0; text < texts().size(); ++text)
      first_ids_.push_back(token_ids_[texts().offsets[text]]);
  }

  Matrix forward(Keeps keeps) {
    Matrix states = dropped(embed(), kEmbeddings, 0);
    for (int64_t layer = 0; layer < piece_.model.layers; ++layer) {
      Kept kept{states};
      states = run_layer(layer, kept);
      if (keeps == Keeps::kStates) kept_.push_back(std::move(kept));
    }
    return read_out(states);
  }

  void backward(const RowView& gradients) {
    Matrix gradient = read_out_backward(gradients.gather());
    for (; !kept_.empty(); kept_.pop_back())
      gradient = layer_backward(std::ssize(kept_) - 1, kept_.back(), gradient);
    embed_backward(dropped(gradient, kEmbeddings, 0));
  }

 private:
  struct Kept {
    Matrix input;
    SelfAttention::Rows projected;
    Matrix attended, middle, widened;
    Normed attention_norm, output_norm;
  };

  const TokenLists& texts() const { return piece_.texts; }

  bool has_only_firsts(int64_t layer) const {
    return layer + 1 == piece_.model.layers && piece_.readout.pooling != Pooling::kMean;
  }

  SelfAttention attention(int64_t layer) const {
    return {piece_, layer, has_only_firsts(layer), token_ids_, weights_.distances};
  }

  /// Gives x itself if nothing is dropped.
  Matrix dropped(const Matrix& x, Piece::Site site, int64_t layer) const {
    const std::optional<Key> key = piece_.key_at(site, layer);
    if (!key) return x;
    const bool are_firsts = site != kEmbeddings && has_only_firsts(layer);
    Matrix out =
        dropout_mask(*key, are_firsts ? first_ids_ : token_ids_, width_, piece_.model.dropout);
    for_rows(x.rows, [&](int64_t i) {
      simd::multiply_each(x.row(i), out.row(i), nullptr, width_, out.row(i));
    });
    return out;
  }

  /// The rows whose states the layer computes.
  Matrix computed_rows(int64_t layer, const Matrix& all) const {
    if (!has_only_firsts(layer)) return all;
    Matrix firsts = Matrix::allocate(texts().size(), width_);
    for (int64_t i = 0; i < firsts.rows; ++i)
      std::copy_n(all.row(texts().offsets[i]), width_, firsts.row(i));
    return firsts;
  }

  Matrix embed() {
    const Matrix sums = Matrix::allocate(std::ssize(positions_), width_);
    for_rows(sums.rows, [&](int64_t i) {
      std::copy_n(weights_.words.values + texts().tokens[i] * width_, width_, sums.row(i));
      if (piece_.model.token_types > 0)
        simd::add_scaled(sums.row(i), weights_.token_types.values, 1, width_);
      simd::add_scaled(sums.row(i), weights_.positions.values + positions_[i] * width_, 1, width_);
    });
    return embedding_norm_.forward(weights_.embedding_norm, sums, {}, piece_.model.epsilon);
  }

  void embed_backward(const Matrix& gradient) const {
    embedding_norm_.backward(weights_.embedding_norm, gradient);
    if (piece_.model.token_types > 0) add_column_sums(gradient, {}, weights_.token_types.gradient);
    for (int64_t i = 0; i < gradient.rows; ++i) {
      // The rows for padding are never trained.
      const bool pads = texts().tokens[i] == piece_.model.padding_token;
      if (!pads)
        simd::add_scaled(weights_.words.gradient + texts().tokens[i] * width_, gradient.row(i), 1,
                         width_);
      if (!pads || !piece_.model.counts_from_padding())
        simd::add_scaled(weights_.positions.gradient + positions_[i] * width_, gradient.row(i), 1,
                         width_);
    }
  }

  Matrix run_layer(int64_t layer, Kept& kept) const {
    const Weights::Layer& own = weights_.layers[layer];
    const double epsilon = piece_.model.epsilon;
    const Matrix &all = kept.input, x = computed_rows(layer, all);
    kept.projected = {apply(own.query, x, width_), apply(own.key, all, width_),
                      apply(own.value, all, width_)};
    kept.attended = attention(layer).forward(kept.projected);
    kept.middle = kept.attention_norm.forward(
        own.attention_norm,
        dropped(apply(own.output, kept.attended, width_), kAfterAttention, layer), x, epsilon);
    kept.widened = apply(own.up, kept.middle, piece_.model.inner_width);
    const Matrix narrowed = apply(own.down, activated(kept.widened), width_);
    return kept.output_norm.forward(own.output_norm, dropped(narrowed, kAfterFeedForward, layer),
                                    kept.middle, epsilon);
  }

  /// The `gradient` follows the residual path, and each branch adds to it.
  Matrix layer_backward(int64_t layer, const Kept& kept, const Matrix& gradient) const {
    const Weights::Layer& own = weights_.layers[layer];
    kept.output_norm.backward(own.output_norm, gradient);
    const Matrix wide =
        pass_back(own.down, activated(kept.widened), dropped(gradient, kAfterFeedForward, layer));
    for_rows(wide.rows, [&](int64_t i) {
      simd::multiply_by_gelu_slope(kept.widened.row(i), wide.width, wide.row(i));
    });
    pass_back(own.up, kept.middle, wide, gradient);
    kept.attention_norm.backward(own.attention_norm, gradient);
    const auto [queries, keys, values] = attention(layer).backward(
        kept.projected,
        pass_back(own.output, kept.attended, dropped(gradient, kAfterAttention, layer)));
    pass_back(own.query, computed_rows(layer, kept.input), queries, gradient);
    Matrix all = has_only_firsts(layer) ? Matrix::zeros(kept.input.rows, width_) : gradient;
    for (int64_t i = 0; has_only_firsts(layer) && i < gradient.rows; ++i)
      std::copy_n(gradient.row(i), width_, all.row(texts().offsets[i]));
    pass_back(own.key, kept.input, keys, all);
    return pass_back(own.value, kept.input, values, all);
  }

  float length_of(const float* row) const {
    return std::max(1e-12F, std::sqrt(simd::dot(row, row, width_)));
  }

  Matrix read_out(const Matrix& states) {
    pooled_ = states;
    if (piece_.readout.pooling == Pooling::kPooler) {
      pooled_ = apply(weights_.pooler, firsts_ = states, width_);
      for (float& value : pooled_.values()) value = std::tanh(value);
    } else if (piece_.readout.pooling == Pooling::kMean) {
      Buffer<float> shares;
      for (int64_t i = 0; i < texts().size(); ++i) shares.push_back(1 / float(texts().length(i)));
      pooled_ = Matrix::allocate(texts().size(), width_);
      simd::sum_runs(RowView::of(states).rows, texts().offsets, shares, width_, pooled_.data);
    }
    Matrix vectors = RowView::of(pooled_).gather();
    for (int64_t i = 0; piece_.readout.unit_length && i < vectors.rows; ++i)
      simd::scale(vectors.row(i), 1 / length_of(vectors.row(i)), width_);
    return vectors;
  }

  Matrix read_out_backward(Matrix gradient) const {
    for (int64_t i = 0; piece_.readout.unit_length && i < gradient.rows; ++i) {
      const float *pooled = pooled_.row(i), length = length_of(pooled);
      const float along = simd::dot(gradient.row(i), pooled, width_) / length / length;
      simd::add_scaled(gradient.row(i), pooled, -along, width_);
      simd::scale(gradient.row(i), 1 / length, width_);
    }
    if (piece_.readout.pooling == Pooling::kCls) return gradient;
    if (piece_.readout.pooling == Pooling::kPooler) {
      std::ranges::transform(gradient.values(), pooled_.values(), gradient.data,
                             [](float given, float tanh) { return given * (1 - tanh * tanh); });
      return pass_back(weights_.pooler, firsts_, gradient);
    }
    Matrix all = Matrix::zeros(std::ssize(positions_), width_);
    for_rows(gradient.rows, [&](int64_t i) {
      for (int64_t row = texts().offsets[i]; row < texts().offsets[i + 1]; ++row)
        simd::add_scaled(all.row(row), gradient.row(i), 1 / float(texts().length(i)), width_);
    });
    return all;
  }

  Piece piece_;
  Weights weights_;
  int64_t width_;
  Buffer<int32_t> positions_;
  Buffer<OriginalId> token_ids_, first_ids_;
  Normed embedding_norm_;
  std::vector<Kept> kept_;
  Matrix firsts_, pooled_;
};

}  // namespace

TextVectors run_packed(Piece piece, TransformerWeights<WeightView> weights, Keeps keeps) {
  const auto pass = std::make_shared<PackedPass>(std::move(piece), std::move(weights));
  TextVectors result{pass->forward(keeps)};
  if (keeps == Keeps::kStates) result.backward = std::bind_front(&PackedPass::backward, pass);
  return result;
}

}  // namespace squall
