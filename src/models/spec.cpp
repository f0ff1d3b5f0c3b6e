#include "models/spec.h"

#include <algorithm>

namespace squall {

bool ModelSpec::has_edge_features() const {
  return !std::ranges::all_of(edge_features, &std::vector<int>::empty);
}

ModelSpec::Tail ModelSpec::tail(int layer) const {
  const bool is_gat = encoder == EncoderKind::kGat || encoder == EncoderKind::kGatV2;
  if (layer + 1 < layers) return {is_gat ? Norm::kNone : norm, true, ffn_layers};
  if (encoder == EncoderKind::kHgt) return {norm, true, has_edge_features() ? ffn_layers : 0};
  if (encoder == EncoderKind::kSage) return {Norm::kNone, true, ffn_layers};
  return {Norm::kNone, false, 0};
}

}  // namespace squall
