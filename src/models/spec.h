#pragma once

#include <string>
#include <vector>

#include "graph/schema.h"
#include "store/features.h"

namespace squall {

enum class Decoder : uint8_t { kClassifier, kDotProduct, kDistMult };

/// An RGCN and its decoder, for one schema.
struct ModelSpec {
  FeatureColumns features;
  /// By node type: the width of its learnable rows, or zero.
  std::vector<int64_t> row_widths;
  int layers = 1;
  int64_t hidden_size = 0;
  int64_t out_size = 0;
  /// Zero gives each relation its own weight.
  int64_t bases = 0;
  bool self_loop = true;
  double dropout = 0;

  Decoder decoder = Decoder::kClassifier;
  int64_t classes = 0;
  bool decoder_bias = true;
  double gamma = 0;

  /// Otherwise the reference kernels run.
  bool fused = true;

  int64_t output_width(int layer) const { return layer + 1 == layers ? out_size : hidden_size; }
};

struct ParameterSpec {
  /// Checkpoints store it under this name.
  std::string name;
  std::vector<int64_t> shape;
  /// It starts uniform over [-bound, bound).
  double bound = 0;

  int64_t size() const;
};

std::vector<ParameterSpec> parameter_specs(const Schema& schema, const ModelSpec& spec);

/// Parameter names.
std::string feature_projection(const NodeType& type, const std::vector<int>& columns);
std::string row_projection(const NodeType& type);
std::string layer_parameter(int layer, std::string_view part);
inline constexpr std::string_view kClassifierWeight = "decoder/weight";
inline constexpr std::string_view kClassifierBias = "decoder/bias";
inline constexpr std::string_view kRelationRows = "decoder/relations";

}  // namespace squall
