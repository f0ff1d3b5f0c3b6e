#include "learn/models/spec.h"

#include <algorithm>

namespace squall {

bool ModelSpec::has_edge_features() const {
  return !std::ranges::all_of(edge_features, &std::vector<int>::empty);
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
