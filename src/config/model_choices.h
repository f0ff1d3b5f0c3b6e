// Choices that both the config and the layers that act on them name.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace squall {

enum class EncoderKind : uint8_t { kRgcn, kRgat, kHgt, kSage, kGat, kGatV2, kMlp, kLearnable };
inline constexpr std::array<std::string_view, 8> kEncoderNames = {
    "rgcn", "rgat", "hgt", "sage", "gat", "gatv2", "mlp", "learnable_embed"};

/// How a source's state and an edge's combine.
enum class EdgeOp : uint8_t { kConcat, kAdd, kSub, kMul, kDiv };
inline constexpr std::array<std::string_view, 5> kEdgeOpNames = {"concat", "add", "sub", "mul",
                                                                 "div"};

enum class Aggregator : uint8_t { kPool, kMean };
enum class Norm : uint8_t { kNone, kBatch, kLayer };
inline constexpr std::array<std::string_view, 3> kNormNames = {"none", "batch", "layer"};

enum class DeviceChoice : uint8_t { kAuto, kCpu, kCuda };
enum class Collectives : uint8_t { kAuto, kGloo, kNccl };
/// Whether a device uses floats of 16 bits for something.
enum class Precision : bool { kFull, kHalf };

/// The parts of a model that can be restored one by one.
enum class ModelPart : uint8_t { kNodeInput, kEdgeInput, kGnn, kDecoder, kRows };
using ModelParts = std::array<bool, 5>;
inline constexpr ModelParts kWholeModel = {true, true, true, true, true};

constexpr bool has_part(const ModelParts& parts, ModelPart part) {
  return parts[static_cast<size_t>(part)];
}

}  // namespace squall
