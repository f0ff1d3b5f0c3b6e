// What the options on models choose between. Each list of names follows the order of its
// enumeration. Configs and checkpoints hold the names, and never the positions.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace squall {

/// Code compares these by range, so a new kind goes into its group: first those for typed graphs,
/// then those for homogeneous ones, and last those that pass no messages.
enum class EncoderKind : uint8_t {
  kRgcn,
  kRgat,
  kHgt,
  kLightGcn,
  kSage,
  kGat,
  kGatV2,
  kMlp,
  kLearnable,
  kLm
};
inline constexpr std::array<std::string_view, 10> kEncoderNames = {
    "rgcn", "rgat", "hgt", "lightgcn", "sage", "gat", "gatv2", "mlp", "learnable_embed", "lm"};

/// How a source's state and an edge's combine.
enum class EdgeOp : uint8_t { kConcat, kAdd, kSub, kMul, kDiv };
inline constexpr std::array<std::string_view, 5> kEdgeOpNames = {"concat", "add", "sub", "mul",
                                                                 "div"};

enum class Activation : uint8_t { kNone, kRelu };
inline constexpr std::array<std::string_view, 2> kActivationNames = {"none", "relu"};

enum class Aggregator : uint8_t { kPool, kMean };
inline constexpr std::array<std::string_view, 2> kAggregatorNames = {"pool", "mean"};

enum class Norm : uint8_t { kNone, kBatch, kLayer };
inline constexpr std::array<std::string_view, 3> kNormNames = {"none", "batch", "layer"};

template <typename Enum, size_t Count>
constexpr std::string_view name_of(Enum choice, const std::array<std::string_view, Count>& names) {
  return names.at(static_cast<size_t>(choice));
}

/// The parts of a model that can be restored one by one.
enum class ModelPart : uint8_t { kNodeInput, kEdgeInput, kGnn, kDecoder, kRows, kText };
using ModelParts = std::array<bool, 6>;
inline constexpr ModelParts kWholeModel = {true, true, true, true, true, true};

constexpr bool has_part(const ModelParts& parts, ModelPart part) {
  return parts[static_cast<size_t>(part)];
}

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
