// The families of language models that Squall has. All are BERT's encoder (Devlin et al., 2019),
// and differ in how they name their weights and tell a token its position.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace squall {

enum class Family : uint8_t { kBert, kDistilBert, kRoberta, kMpnet };

struct Architecture {
  Family family = Family::kBert;
  int64_t vocabulary = 0, positions = 0, token_types = 0, distance_buckets = 0;
  int64_t width = 0, inner_width = 0, layers = 0, heads = 0;
  int64_t padding_token = 0;
  double epsilon = 0, dropout = 0, attention_dropout = 0;
  /// Only the weights show this.
  bool has_pooler = false;

  /// Whether positions are counted on from the padding token's id, and not from zero.
  bool counts_from_padding() const { return family >= Family::kRoberta; }
  int64_t most_tokens() const {
    return positions - (counts_from_padding() ? padding_token + 1 : 0);
  }
};

/// Takes the text of a config.json. Any other kind of model is rejected, as the `model`.
Architecture parse_architecture(std::string_view config, const std::string& model);

/// How the last states of a text's tokens become its vector.
enum class Pooling : uint8_t { kPooler, kMean, kCls };
inline constexpr std::array<std::string_view, 3> kPoolingNames = {"pooler", "mean", "cls"};

struct Readout {
  Pooling pooling = Pooling::kPooler;
  bool unit_length = false;

  bool operator==(const Readout&) const = default;
};

/// Something for each of a model's weights. A matrix has a row for each output.
template <typename T>
struct TransformerWeights {
  struct Affine {
    T weight{}, bias{};
  };

  struct Layer {
    Affine query, key, value, output, attention_norm, up, down, output_norm;
  };

  T words{}, positions{}, token_types{}, distances{};
  Affine embedding_norm;
  std::vector<Layer> layers;
  Affine pooler;
};

/// What a family calls the parts of a layer, in the order of `Layer`, and then the list of layers.
const std::array<std::string_view, 9>& layer_names(Family family);

/// Calls `make(name, shape)` for each weight that the model has. The names are Hugging Face's.
template <typename Make>
auto make_weights(const Architecture& model, const Make& make) {
  using Shape = std::vector<int64_t>;
  using Weights = TransformerWeights<decltype(make(std::string(), Shape()))>;
  const auto affine = [&](const std::string& name, const Shape& shape) {
    return
        typename Weights::Affine{make(name + ".weight", shape), make(name + ".bias", {shape[0]})};
  };
  const auto table = [&](const std::string& name, int64_t rows) {
    return make("embeddings." + name + "_embeddings.weight", {rows, model.width});
  };
  const int64_t width = model.width, inner = model.inner_width;
  Weights all{table("word", model.vocabulary), table("position", model.positions)};
  if (model.token_types > 0) all.token_types = table("token_type", model.token_types);
  if (model.distance_buckets > 0) {
    all.distances =
        make("encoder.relative_attention_bias.weight", {model.distance_buckets, model.heads});
  }
  all.embedding_norm = affine("embeddings.LayerNorm", {width});
  const auto& names = layer_names(model.family);
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    const auto part = [&](size_t index, const Shape& shape) {
      return affine(std::string(names.back()) + "." + std::to_string(layer) + "." +
                        std::string(names.at(index)),
                    shape);
    };
    all.layers.push_back({part(0, {width, width}), part(1, {width, width}), part(2, {width, width}),
                          part(3, {width, width}), part(4, {width}), part(5, {inner, width}),
                          part(6, {width, inner}), part(7, {width})});
  }
  if (model.has_pooler) all.pooler = affine("pooler.dense", {width, width});
  return all;
}

struct WeightSpec {
  std::string name;
  std::vector<int64_t> shape;

  int64_t size() const { return shape.size() == 1 ? shape[0] : shape[0] * shape[1]; }
};

std::vector<WeightSpec> list_weights(const Architecture& model);

}  // namespace squall
