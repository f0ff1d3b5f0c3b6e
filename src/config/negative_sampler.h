#pragma once

#include <cstdint>

namespace squall {

enum class NegativeSampler : uint8_t {
  kUniform,
  kJoint,
  kInBatchJoint,
  kLocalUniform,
  kLocalJoint,
  kAllTypesUniform,
  kAllTypesJoint,
  kFastUniform,
  kFastJoint,
  kFastLocalUniform,
  kFastLocalJoint
};

/// Whether edges share their negatives.
constexpr bool is_joint(NegativeSampler sampler) {
  using enum NegativeSampler;
  return sampler == kJoint || sampler == kInBatchJoint || sampler == kLocalJoint ||
         sampler == kAllTypesJoint || sampler == kFastJoint || sampler == kFastLocalJoint;
}

}  // namespace squall
