// Hugging Face's file of tensors: the length of a JSON header, that header, and then the numbers.
#pragma once

#include <filesystem>

#include "formats/tensors/saved_array.h"

namespace squall {

/// Tensors whose type of number Squall does not have are left out.
std::vector<SavedArray> read_safetensors(const std::filesystem::path& file);

struct NamedFloats {
  std::string name;
  std::vector<int64_t> shape;
  std::span<const float> values;
};

void write_safetensors(const std::filesystem::path& file, std::span<const NamedFloats> tensors);

}  // namespace squall
