#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "learn/models/parameter_scope.h"

namespace squall {
namespace {

using enum Rule;

Start start_of(Rule rule, const Shape& shape) {
  if (rule == kZeros || rule == kOnes) return {Start::Kind::kConstant, rule == kOnes ? 1.0 : 0.0};
  if (rule == kByInputs) return {Start::Kind::kUniform, 1 / std::sqrt(double(shape[0]))};
  const auto fans = double((shape[0] + shape[1]) * (shape.size() == 3 ? shape[2] : 1));
  if (rule == kReluNormal) return {Start::Kind::kNormal, std::sqrt(4 / fans)};
  return {Start::Kind::kUniform, std::sqrt((rule == kUniform ? 6 : 12) / fans)};
}

void add_edge_decoder(const ParameterScope& scope, const DecoderSpec& decoder, int64_t in) {
  const int64_t out = decoder.regression ? in : decoder.outputs;
  const auto bias = decoder.bias ? std::optional(kByInputs) : std::nullopt;
  if (decoder.kind == DecoderKind::kDenseBi) {
    scope.add("bases", "basis_para", {decoder.bases, in, in}, kUniform);
    scope.linear("combine", "combine_basis", decoder.bases, out, kUniform, bias);
  } else if (decoder.kind == DecoderKind::kEdgeReconstruction) {
    scope.linear("combine", "linear", 2 * in, in, kByInputs, bias);
  } else {
    const bool reads_features = decoder.kind == DecoderKind::kMlpWithFeatures;
    scope.ffn("ngnn_mlp", decoder.ffn_layers, 2 * in);
    scope.add("weight", "decoder", {reads_features ? in : 2 * in, out}, kReluUniform);
    if (decoder.bias) scope.add("bias", "bias", {out}, kZeros);
    if (reads_features) {
      scope.add("ends", "nn_decoder", {2 * in, in}, kReluUniform);
      scope.add("features", "feat_decoder", {decoder.feature_width, in}, kReluUniform);
      scope.add("join", "combine_decoder", {2 * in, in}, kReluUniform);
      scope.norm("ends_norm", "nn_decoder_norm", decoder.norm, in);
      scope.norm("features_norm", "feat_decoder_norm", decoder.norm, in);
      scope.norm("join_norm", "combine_norm", decoder.norm, in);
    }
  }
  if (decoder.regression)
    scope.linear("output", "regression_head", in, decoder.outputs, kByInputs, kByInputs);
}

void add_decoder(const ParameterScope& scope, const Schema& schema, const DecoderSpec& decoder,
                 int64_t in) {
  if (decoder.kind == DecoderKind::kLinear) {
    scope.add("weight", "decoder", {in, decoder.outputs},
              decoder.regression ? kUniform : kReluUniform);
    if (decoder.bias) scope.add("bias", "bias", {decoder.outputs}, kZeros);
  } else if (decoder.has_relation_rows()) {
    const int64_t width = decoder.kind == DecoderKind::kRotatE ? in / 2 : in;
    ParameterSpec& rows =
        scope.add("relations", "_w_relation.weight", {schema.num_relations(), width}, kZeros);
    rows.start = {Start::Kind::kUniform, decoder.margin / double(width)};
    rows.relations = all_relations(schema);
  } else if (decoder.kind != DecoderKind::kDotProduct) {
    add_edge_decoder(scope, decoder, in);
  }
}

}  // namespace

int64_t ParameterSpec::size() const {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

ParameterSpec& ParameterScope::add(const std::string& name, const std::string& foreign, Shape shape,
                                   Rule rule) const {
  const Start start = start_of(rule, shape);
  return list.emplace_back(prefix + name, std::move(shape), start, foreign_prefix + foreign);
}

void ParameterScope::linear(const std::string& name, const std::string& foreign, int64_t in,
                            int64_t out, Rule weight, std::optional<Rule> bias) const {
  add(name + "/weight", foreign + ".weight", {in, out}, weight).foreign_is_transposed = true;
  if (bias)
    add(name + "/bias", foreign + ".bias", {out}, kZeros).start = start_of(*bias, {in, out});
}

void ParameterScope::ffn(const std::string& foreign, int64_t layers, int64_t width) const {
  for (int64_t i = 0; i < layers; ++i) {
    add(fmt::format("ffn/{}", i), fmt::format("{}.ngnn_gnn.{}", foreign, i), {width, width},
        kReluUniform);
  }
}

void ParameterScope::norm(const std::string& name, const std::string& foreign, Norm kind,
                          int64_t width) const {
  if (kind == Norm::kNone) return;
  add(name + "/weight", foreign + ".weight", {width}, kOnes);
  add(name + "/bias", foreign + ".bias", {width}, kZeros);
  if (kind != Norm::kBatch) return;
  add(name + "/mean", foreign + ".running_mean", {width}, kZeros).learning = Learning::kAveraged;
  add(name + "/variance", foreign + ".running_var", {width}, kOnes).learning = Learning::kAveraged;
}

std::vector<int> all_relations(const Schema& schema) {
  std::vector<int> relations(schema.num_relations());
  std::iota(relations.begin(), relations.end(), 0);
  return relations;
}

std::vector<ParameterSpec> parameter_specs(const Schema& schema, const ModelSpec& spec) {
  std::vector<ParameterSpec> list;
  add_encoder_parameters(schema, spec, list);
  for (const DecoderSpec& decoder : spec.decoders) {
    add_decoder(
        {list, decoder.scope(), "decoder/" + (decoder.name.empty() ? "" : decoder.name + ".")},
        schema, decoder, spec.out_size);
  }
  std::ranges::stable_sort(list, {}, &ParameterSpec::learning);
  return list;
}

ModelPart part_of(std::string_view parameter) {
  if (parameter.starts_with("input/")) return ModelPart::kNodeInput;
  if (parameter.starts_with("lm/")) return ModelPart::kText;
  if (parameter.starts_with("edge_input/")) return ModelPart::kEdgeInput;
  return parameter.starts_with("decoder/") ? ModelPart::kDecoder : ModelPart::kGnn;
}

std::string input_scope(const NodeType& type) { return "input/" + type.name + "/"; }
std::string edge_input_scope(const Relation& relation) {
  return "edge_input/" + relation.name + "/";
}
std::string category_table(const NodeType& type, const EncodedInput& input) {
  return input_scope(type) + "categories/" + input.name;
}
std::string layer_scope(int layer) { return fmt::format("layer/{}/", layer); }

std::vector<std::pair<std::string, int64_t>> feature_projections(const Schema& schema,
                                                                 const ModelSpec& spec, int type) {
  const NodeType& info = schema.node_types[type];
  std::vector<std::pair<std::string, int64_t>> projections;
  auto next = spec.features[type].begin();
  for (const int count : spec.feature_groups[type]) {
    const std::vector<int> columns(next, next + count);
    next += count;
    std::vector<std::string> names;
    for (const int column : columns) names.push_back(info.columns[column].name);
    const bool grouped = spec.feature_groups[type].size() > 1;
    projections.emplace_back(
        (grouped ? fmt::format("group/{}/", projections.size()) : "features/") + join(names, ","),
        feature_width(info, columns));
  }
  for (const EncodedInput& input : spec.encoded[type]) {
    if (spec.feature_groups[type].size() > 1) {
      projections.emplace_back(fmt::format("group/{}/{}", projections.size(), input.name),
                               input.width);
    } else if (projections.empty()) {
      projections.emplace_back("features/" + input.name, input.width);
    } else {
      projections.back().first += "," + input.name;
      projections.back().second += input.width;
    }
  }
  return projections;
}

std::string python_name(const Relation& relation) {
  return "('" + replace_all(relation.name, ",", "', '") + "')";
}

}  // namespace squall
