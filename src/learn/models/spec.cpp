#include "learn/models/spec.h"

#include <algorithm>

namespace squall {

bool ModelSpec::has_edge_features() const {
  return !std::ranges::all_of(edge_features, &std::vector<int>::empty);
}

int64_t ModelSpec::encoded_width(int type) const {
  int64_t width = 0;
  for (const EncodedInput& input : encoded[type]) width += input.width;
  return width;
}

std::vector<int> ModelSpec::encoded_types() const {
  std::vector<int> types;
  for (int type = 0; type < std::ssize(encoded); ++type) {
    if (!encoded[type].empty()) types.push_back(type);
  }
  return types;
}

std::vector<int> ModelSpec::input_columns(int type) const {
  std::vector<int> columns = features[type];
  for (const EncodedInput& input : encoded[type]) {
    for (const std::optional<int> column :
         {std::optional(input.column), input.mask, input.token_types}) {
      if (column) columns.push_back(*column);
    }
  }
  return columns;
}

bool ModelSpec::only_averages(int stage) const {
  if (!fused || stage >= stages() || has_edge_features()) return false;
  const auto is_grouped = [](const std::vector<int>& groups) { return groups.size() > 1; };
  if (stage == 0 && (input_relu || input_ffn_layers > 0 || drops_inputs() ||
                     std::ranges::any_of(feature_groups, is_grouped))) {
    return false;
  }
  return layer_of(stage) < 0 || encoder == EncoderKind::kRgcn ||
         (encoder == EncoderKind::kSage && aggregator == Aggregator::kMean);
}

ModelSpec::Tail ModelSpec::tail(int layer) const {
  const bool is_gat = encoder == EncoderKind::kGat || encoder == EncoderKind::kGatV2;
  if (layer + 1 < layers) return {is_gat ? Norm::kNone : norm, true, ffn_layers};
  if (encoder == EncoderKind::kHgt) return {norm, true, has_edge_features() ? ffn_layers : 0};
  if (encoder == EncoderKind::kSage) return {Norm::kNone, true, ffn_layers};
  return {Norm::kNone, false, 0};
}

}  // namespace squall
