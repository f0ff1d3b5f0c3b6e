#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tables/table_file.h"

namespace squall {

struct CsvHeader {
  char separator = ',';
  std::vector<std::string> names;
  /// Where the line after the header starts.
  size_t end = 0;
};

/// Finds the header in the start of a file: the line and separator that give most of the `wanted`
/// columns. A title or notes may stand above it.
CsvHeader find_csv_header(std::string_view text, const TableFile& file,
                          std::span<const std::string> wanted);

}  // namespace squall
