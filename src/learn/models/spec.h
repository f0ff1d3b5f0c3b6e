#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/model_choices.h"
#include "engine/fetch/features.h"
#include "graph/schema.h"
#include "text/pretrained/architecture.h"
#include "text/pretrained/hub.h"

namespace squall {

enum class DecoderKind : uint8_t {
  kLinear,
  kDenseBi,
  kMlp,
  kMlpWithFeatures,
  kEdgeReconstruction,
  // For links. Those after the first have a row for each relation.
  kDotProduct,
  kDistMult,
  kRotatE,
  kTransEL1,
  kTransEL2
};

struct LossSpec {
  enum class Kind : uint8_t {
    kCrossEntropy,
    kMultilabel,
    kFocal,
    kMse,
    kShrinkage,
    kAdversarial,
    kContrastive,
    kBpr
  };
  Kind kind = Kind::kCrossEntropy;
  double weight = 1, alpha = 0, gamma = 0, temperature = 1;
  /// For each class, or empty.
  std::vector<float> class_weights, positive_weights;
};

/// One decoder, and how it is trained.
struct DecoderSpec {
  /// Tells the decoders of one model apart. It is empty if there is only one.
  std::string name;
  DecoderKind kind = DecoderKind::kLinear;
  int64_t outputs = 0;
  bool regression = false, bias = true;
  int64_t bases = 0, ffn_layers = 0, feature_width = 0;
  Norm norm = Norm::kNone;
  /// These three are for labels on edges: their relation, whether it carries no messages, and the
  /// columns that the decoder reads.
  std::optional<int> relation;
  bool relation_removed = false;
  std::vector<int> features;
  /// These two are for links.
  double margin = 0;
  bool unit_length = false;
  LossSpec loss;
  /// The options that say what it predicts, such as `task` and `label_field`, with their values. A
  /// checkpoint records them.
  std::vector<std::pair<std::string, std::string>> purpose;

  bool has_relation_rows() const { return kind > DecoderKind::kDotProduct; }
  std::string scope() const { return name.empty() ? "decoder/" : "decoder/" + name + "/"; }
};

/// A language model, which one text or several share.
struct LanguageModelSpec {
  /// `type:name` of the first of its texts.
  std::string label;
  /// As the config or the graph names it.
  ModelName name;
  Architecture architecture;
  Readout readout;
  /// The tokens that start and end each text.
  std::array<int32_t, 2> ends{};
  /// Where the launcher found the pretrained model: in a folder, and under a name with its commit.
  std::filesystem::path folder;
  ModelName found;
  bool is_tuned = false;
  /// Whether the backward pass makes all states again, even those that there is room to keep.
  bool recomputes = false;

  std::string scope() const { return "lm/" + label + "/"; }
};

/// An input that is not stored as numbers. Its node's owner encodes it, as a vector of this
/// `width`.
struct EncodedInput {
  std::string name;
  int column = 0;
  int64_t width = 0;
  /// It is unset for categories, which have a learned vector each.
  std::optional<int> language_model;
  /// For GraphStorm's padded tokens: the column of their masks or lengths, and any of their types.
  std::optional<int> mask, token_types;
};

/// Who multiplies states by weights: the fused kernels, or ATen in floats or in bfloat16.
enum class Products : uint8_t { kFused, kFloat32, kBfloat16 };

/// An encoder and its decoders, for one schema.
struct ModelSpec {
  FeatureColumns features;
  /// For each node type, how many of those columns each of its groups has. A type whose features
  /// are not grouped has one group.
  std::vector<std::vector<int>> feature_groups;
  /// By node type, in the order of their names. Their vectors follow the features.
  std::vector<std::vector<EncodedInput>> encoded;
  std::vector<LanguageModelSpec> language_models;
  /// By node type: the width of its learnable rows, or zero.
  std::vector<int64_t> row_widths;
  /// By relation.
  FeatureColumns edge_features;
  /// The relations that build the inputs of the types that they enter.
  std::vector<int> constructing;

  EncoderKind encoder = EncoderKind::kRgcn;
  int layers = 1;
  int64_t hidden_size = 0, out_size = 0, attention_heads = 1;
  /// Zero gives each relation its own weight.
  int64_t bases = 0;
  int64_t input_ffn_layers = 0, ffn_layers = 0;
  bool input_relu = false, self_loop = true, residual = false;
  EdgeOp edge_op = EdgeOp::kConcat;
  Aggregator aggregator = Aggregator::kPool;
  Norm norm = Norm::kNone;
  double dropout = 0;

  std::vector<DecoderSpec> decoders;

  /// Whether the fused kernels run, or else the reference ones.
  bool fused = true;
  /// A device has no fused kernels. These say whether it takes means with kernels of its own, and
  /// whether it multiplies in bfloat16.
  bool device_means = false, in_bfloat16 = false;

  Products products() const {
    if (fused) return Products::kFused;
    return in_bfloat16 ? Products::kBfloat16 : Products::kFloat32;
  }

  /// Each round of messages is a stage: the construction of inputs, if any, and then the layers.
  int stages() const { return layers + int{!constructing.empty()}; }
  int layer_of(int stage) const { return stage + layers - stages(); }
  int64_t output_width(int layer) const { return layer + 1 == layers ? out_size : hidden_size; }

  /// The width of the states after this many stages.
  int64_t width_after(int count) const {
    if (count == stages()) return out_size;
    // LightGCN hands each node's own row on, beside its state.
    return is_light() && count > 0 ? 2 * hidden_size : hidden_size;
  }
  bool is_light() const { return encoder == EncoderKind::kLightGcn; }
  /// Whether the inputs are the learnable rows themselves.
  bool has_only_rows() const { return is_light() || encoder == EncoderKind::kLearnable; }

  bool is_homogeneous() const {
    return encoder >= EncoderKind::kSage && encoder <= EncoderKind::kGatV2;
  }
  bool has_edge_features() const;
  int64_t encoded_width(int type) const;
  std::vector<int> encoded_types() const;
  /// Whether the type has features, text or categories.
  bool has_inputs(int type) const { return !features[type].empty() || !encoded[type].empty(); }
  /// The columns that hold them.
  std::vector<int> input_columns(int type) const;
  /// Whether a stage reads its sources only through their means, so that a sum of stored rows can
  /// stand for them.
  bool only_averages(int stage) const;
  bool drops_inputs() const {
    return dropout > 0 && (input_relu || input_ffn_layers > 0 || is_homogeneous());
  }

  /// What follows a layer's messages. The last layer has less, in ways that differ by encoder.
  struct Tail {
    Norm norm;
    bool relu;
    int64_t ffn_layers;
  };
  Tail tail(int layer) const;
};

}  // namespace squall
