#include "models/spec.h"

#include <cmath>
#include <functional>
#include <numeric>

#include "base/text.h"

namespace squall {
namespace {

/// Glorot's bound with a ReLU's gain. Fans are counted as PyTorch counts them, so a stack of
/// matrices starts smaller than each would alone, as it does in GraphStorm.
ParameterSpec glorot(std::string name, std::vector<int64_t> shape) {
  const int64_t fans = (shape[0] + shape[1]) * (shape.size() == 3 ? shape[2] : 1);
  return {std::move(name), std::move(shape), std::sqrt(12.0 / static_cast<double>(fans))};
}

}  // namespace

int64_t ParameterSpec::size() const {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

std::string feature_projection(const NodeType& type, const std::vector<int>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const int column : columns) names.push_back(type.columns[column].name);
  return fmt::format("input/{}/features/{}", type.name, join(names, ","));
}

std::string row_projection(const NodeType& type) { return fmt::format("input/{}/rows", type.name); }

std::string layer_parameter(int layer, std::string_view part) {
  return fmt::format("layer/{}/{}", layer, part);
}

std::vector<ParameterSpec> parameter_specs(const Schema& schema, const ModelSpec& spec) {
  const int64_t hidden = spec.hidden_size, relations = schema.num_relations();
  std::vector<ParameterSpec> specs;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    const int64_t width = feature_width(type, spec.features[t]);
    if (width > 0)
      specs.push_back(glorot(feature_projection(type, spec.features[t]), {width, hidden}));
    if (spec.row_widths[t] > 0) {
      specs.push_back(glorot(row_projection(type), {width > 0 ? 2 * hidden : hidden, hidden}));
    }
  }
  for (int layer = 0; layer < spec.layers; ++layer) {
    const int64_t out = spec.output_width(layer);
    if (spec.bases > 0) {
      specs.push_back(glorot(layer_parameter(layer, "bases"), {spec.bases, hidden, out}));
      specs.push_back(glorot(layer_parameter(layer, "coefficients"), {relations, spec.bases}));
    } else {
      specs.push_back(glorot(layer_parameter(layer, "weights"), {relations, hidden, out}));
    }
    if (spec.self_loop) specs.push_back(glorot(layer_parameter(layer, "self"), {hidden, out}));
    specs.push_back({layer_parameter(layer, "bias"), {out}});
  }
  if (spec.decoder == Decoder::kClassifier) {
    specs.push_back(glorot(std::string(kClassifierWeight), {spec.out_size, spec.classes}));
    if (spec.decoder_bias) specs.push_back({std::string(kClassifierBias), {spec.classes}});
  } else if (spec.decoder == Decoder::kDistMult) {
    specs.push_back({std::string(kRelationRows),
                     {relations, spec.out_size},
                     spec.gamma / static_cast<double>(spec.out_size)});
  }
  return specs;
}

}  // namespace squall
