#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace squall {

enum class TableFormat : uint8_t { kParquet, kCsv };

struct TableFile {
  std::filesystem::path path;
  TableFormat format = TableFormat::kParquet;
  /// For CSV. It is tried first; the header decides.
  std::optional<char> separator;
};

}  // namespace squall
