#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace squall {

enum class TableFormat : uint8_t {
  kParquet,
  kCsv,
  kJson,
  kHdf5,
  /// Text with no header, whose one column holds whole lines.
  kLines
};

/// How a CSV file writes a quote within a quoted cell, if it quotes cells at all.
enum class Quoting : uint8_t { kDoubled, kBackslash, kNone };

struct CsvFindings;

struct TableFile {
  std::filesystem::path path;
  TableFormat format = TableFormat::kParquet;
  /// The separator to try first in a CSV file. Another is used if it fits the header better.
  std::optional<char> separator;
  /// The encoding of text that has no byte order mark. Empty means UTF-8.
  std::string encoding;
  /// A CSV file's quoting and the sign that marks its decimals. By default, the table shows them.
  std::optional<Quoting> quoting;
  std::optional<char> decimal;
  /// How many of a CSV file's blank rows, from the first on, are rows of missing values. The others
  /// are skipped.
  int64_t blank_rows = 0;
  /// Whether a CSV file has an apostrophe before text that looks like a formula.
  bool escapes_formulas = false;
  /// The columns of a CSV file that hold text, whatever it looks like.
  std::vector<std::string> text_columns;
  /// The columns that are empty in this file if it lacks them, and another of its table has them.
  std::vector<std::string> optional_columns;
  /// The last folders of `path`, which are part of the table. One named KEY=VALUE gives a column.
  std::filesystem::path table_folders;
  /// If set, it keeps what one reading finds out about a table of CSV for the later ones.
  std::shared_ptr<CsvFindings> findings;
};

/// The files of one table, with a place for the `findings` that they and their copies share.
std::vector<TableFile> with_findings(std::vector<TableFile> files);

/// A column's name without case, spaces, hyphens and underscores.
std::string loose_name(std::string_view name);

/// The format that a file's name suggests, looking past an ending such as .gz.
std::optional<TableFormat> format_by_extension(const std::filesystem::path& path);

}  // namespace squall
