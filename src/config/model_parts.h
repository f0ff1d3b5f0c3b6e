#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace squall {

/// The parts of a model that can be restored one by one.
enum class ModelPart : uint8_t { kNodeInput, kEdgeInput, kGnn, kDecoder, kRows, kText };
using ModelParts = std::array<bool, 6>;
inline constexpr ModelParts kWholeModel = {true, true, true, true, true, true};

constexpr bool has_part(const ModelParts& parts, ModelPart part) {
  return parts[static_cast<size_t>(part)];
}

}  // namespace squall
