#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace squall {

enum class TableFormat : uint8_t {
  kParquet,
  kCsv,
  kJson,
  kHdf5,
  /// Text with no header, whose one column holds whole lines.
  kLines
};

struct TableFile {
  std::filesystem::path path;
  TableFormat format = TableFormat::kParquet;
  /// The separator to try first in a CSV file. Another is used if it fits the header better.
  std::optional<char> separator;
};

/// The format that a file's name suggests, looking past a final .gz.
std::optional<TableFormat> format_by_extension(const std::filesystem::path& path);

}  // namespace squall
