// The dense layers take only real tokens. For attention, the texts are laid side by side at the
// length of the longest, which wastes little since those of a piece are about equally long.
#include "engine/transformer/plain_pass.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>

#include <cmath>

#include "engine/device/ops.h"
#include "engine/device/transfer.h"
#include "engine/kernels/dropout.h"

namespace squall {
namespace {

using Weights = TransformerWeights<at::Tensor>;
using enum Piece::Site;

class PlainPass {
 public:
  PlainPass(const Piece& piece, const Weights& weights, bool in_bfloat16)
      : piece_(piece),
        model_(piece.model),
        weights_(weights),
        in_bfloat16_(in_bfloat16),
        count_(piece.texts.size()),
        token_ids_(piece.token_ids()) {
    const TokenLists& texts = piece.texts;
    for (int64_t text = 0; text < count_; ++text) longest_ = std::max(longest_, texts.length(text));
    Buffer<int64_t> places;
    Buffer<float> barriers, shares;
    for (int64_t text = 0; text < count_; ++text) {
      for (int64_t i = 0, length = texts.length(text); i < longest_; ++i) {
        if (i < length) places.push_back(text * longest_ + i);
        token_at_.push_back(texts.offsets[text] + std::min(i, length - 1));
        barriers.push_back(i < length ? 0 : -INFINITY);
        shares.push_back(i < length ? 1 / float(length) : 0);
      }
    }
    tokens_at_places_ = send(token_at_);
    places_of_tokens_ = send(places);
    shares_ = send(shares).view({count_, 1, longest_});
    barriers_ = send(barriers).view({count_, 1, 1, longest_});
    if (model_.distance_buckets > 0) biases_ = distance_biases();
  }

  at::Tensor run() const {
    at::Tensor x = at::embedding(weights_.words, send(piece_.texts.tokens), model_.padding_token);
    if (model_.token_types > 0) x = x.add(weights_.token_types[0]);
    x = x.add(at::embedding(weights_.positions, send(piece_.positions()),
                            model_.counts_from_padding() ? model_.padding_token : -1));
    x = drop(norm(weights_.embedding_norm, x), kEmbeddings, 0);
    for (int64_t layer = 0; const Weights::Layer& own : weights_.layers) {
      const at::Tensor attended = apply(own.output, attend(own, x, layer));
      x = norm(own.attention_norm, x.add(drop(attended, kAfterAttention, layer)));
      const at::Tensor narrowed = apply(own.down, at::gelu(apply(own.up, x)));
      x = norm(own.output_norm, x.add(drop(narrowed, kAfterFeedForward, layer++)));
    }
    x = x.index_select(0, tokens_at_places_).view({count_, longest_, model_.width});
    x = (piece_.readout.pooling == Pooling::kMean ? shares_.bmm(x) : x).select(1, 0);
    if (piece_.readout.pooling == Pooling::kPooler) x = apply(weights_.pooler, x).tanh();
    return piece_.readout.unit_length ? x.div(x.square().sum(1, true).clamp_min(1e-24).sqrt()) : x;
  }

 private:
  template <typename T>
  at::Tensor send(const Buffer<T>& values) const {
    return send_to(weights_.words.device(), std::span<const T>(values));
  }

  at::Tensor apply(const Weights::Affine& layer, const at::Tensor& x) const {
    if (!in_bfloat16_) return layer.bias.addmm(x, layer.weight.t());
    return device_ops::multiply(x, layer.weight.t(), true).add(layer.bias);
  }

  at::Tensor norm(const Weights::Affine& layer, const at::Tensor& x) const {
    return at::layer_norm(x, {model_.width}, layer.weight, layer.bias, model_.epsilon);
  }

  static at::Tensor masked(const at::Tensor& x, Key key, std::span<const OriginalId> ids,
                           double rate) {
    const at::Tensor mask = x.is_cpu()
                                ? as_tensor(dropout_mask(key, ids, x.size(-1), rate))
                                : device_ops::dropout_mask(x.device(), key, ids, x.size(-1), rate);
    return x.mul(mask.view(x.sizes()));
  }

  at::Tensor drop(const at::Tensor& x, Piece::Site site, int64_t layer) const {
    const std::optional<Key> key = piece_.key_at(site, layer);
    return key ? masked(x, *key, token_ids_, model_.dropout) : x;
  }

  at::Tensor distance_biases() const {
    Buffer<int64_t> buckets;
    for (int64_t i = 0; i < longest_ * longest_; ++i)
      buckets.push_back(distance_bucket(i % longest_ - i / longest_));
    return at::embedding(weights_.distances, send(buckets))
        .view({longest_, longest_, model_.heads})
        .permute({2, 0, 1});
  }

  at::Tensor attend(const Weights::Layer& own, const at::Tensor& x, int64_t layer) const {
    const int64_t depth = model_.width / model_.heads;
    const auto by_head = [&](const Weights::Affine& projection) {
      return apply(projection, x)
          .index_select(0, tokens_at_places_)
          .view({count_, longest_, model_.heads, depth})
          .transpose(1, 2);
    };
    at::Tensor scores = barriers_.add(by_head(own.query).matmul(by_head(own.key).transpose(2, 3)),
                                      1 / std::sqrt(double(depth)));
    at::Tensor weights = (biases_.defined() ? scores.add(biases_) : scores).softmax(3);
    if (const std::optional<Key> key = piece_.key_at(kAttention, layer)) {
      Buffer<OriginalId> ids;
      for (int64_t row = 0; row < count_ * model_.heads; ++row) {
        for (const int64_t token :
             std::span(token_at_).subspan(row / model_.heads * longest_, longest_))
          ids.push_back(head_id(token_ids_[token], row % model_.heads));
      }
      weights = masked(weights, *key, ids, model_.attention_dropout);
    }
    return weights.matmul(by_head(own.value))
        .transpose(1, 2)
        .reshape({count_ * longest_, model_.width})
        .index_select(0, places_of_tokens_);
  }

  const Piece& piece_;
  const Architecture& model_;
  const Weights& weights_;
  bool in_bfloat16_;
  int64_t count_, longest_ = 0;
  Buffer<OriginalId> token_ids_;
  /// A place past a text's end repeats its last token, and a barrier keeps attention from it.
  Buffer<int64_t> token_at_;
  at::Tensor tokens_at_places_, places_of_tokens_, shares_, barriers_, biases_;
};

}  // namespace

TextVectors run_plainly(const Piece& piece, const TransformerWeights<at::Tensor>& weights,
                        bool in_bfloat16, Keeps keeps) {
  const at::AutoGradMode mode(keeps == Keeps::kStates);
  const at::Tensor vectors = PlainPass(piece, weights, in_bfloat16).run();
  if (keeps == Keeps::kNothing) return {as_matrix(vectors)};
  return {as_matrix(vectors), [vectors](const RowView& gradients) {
            run_backward({vectors}, {stage(vectors.device(), gradients)});
          }};
}

}  // namespace squall
