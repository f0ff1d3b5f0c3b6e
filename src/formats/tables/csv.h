// The parts of the CSV reader. Arrow's parser splits all text into rows and cells. These find the
// header, bring quotes into the one form that the parser reads, and decide what a file leaves open.
#pragma once

#include <arrow/csv/parser.h>

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "formats/tables/number_text.h"
#include "formats/tables/table_file.h"

namespace squall {

/// Where a header stands and how it is split.
struct CsvLayout {
  char separator = ',';
  /// The header's first byte in the decoded text.
  size_t start = 0;
  /// Whether the header is a comment, as in "# src dst". Later comments are then skipped.
  bool is_comment = false;
  /// Whether any run of spaces and tabs is one separator.
  bool splits_at_blanks = false;
};

struct CsvHeader {
  CsvLayout layout;
  std::vector<std::string> names;
  /// Where the line after the header starts.
  size_t end = 0;
  bool has_quotes = false;
  /// The columns by which it was found.
  std::vector<std::string> wanted;
};

struct ColumnMarks {
  MarksShown shown;
  bool has_words = false;
  /// Whether it has a number such as 35 or 1,200. Floats with a decimal comma would be 35,0 and
  /// 1,2.
  bool suggests_thousands = false;

  void add(const ColumnMarks& more) {
    shown.add(more.shown);
    has_words |= more.has_words;
    suggests_thousands |= more.suggests_thousands;
  }
};

/// What quoted cells have held.
struct QuotesSeen {
  bool line_break = false, backslash = false;
  /// A backslash that escapes nothing, which a writer of backslashes would have doubled.
  bool lone_backslash = false;
};

/// What came of reading a whole file with one kind of quoting.
struct QuotingTrial {
  bool fits = false;
  int64_t rows = 0;
  QuotesSeen quotes;
  /// Whether, read without quoting, some cell looks as if it was meant to be quoted.
  bool looks_quoted = false;
};

struct FileFindings {
  std::optional<CsvLayout> layout;
  std::map<Quoting, QuotingTrial> trials;
  std::optional<Quoting> quoting;
  /// Whether the file gives the same rows, but other text, if backslashes in quotes are escapes.
  bool backslashes_unclear = false;
  /// For each column, or empty.
  std::vector<ColumnMarks> marks;
};

/// What is known of a table. Files with another separator are taken to have another writer.
struct CsvFindings {
  /// The reading thread and the one that takes its cells may both ask.
  std::recursive_mutex mutex;
  /// These have no `findings`, which would make a circle.
  std::vector<TableFile> files;
  std::map<std::filesystem::path, FileFindings> of_file;
  /// By separator: the quoting that some file needs, or else the standard one.
  std::map<char, Quoting> quotings;
  /// By separator, and then by the column's loose name.
  std::map<char, std::map<std::string, ColumnMarks>> marks;
};

/// Finds the header in the start of a file: the line and separator that give most of the `wanted`
/// columns. A title or notes may stand above it. A file without any text gives no names.
CsvHeader find_csv_header(const TableFile& file, std::span<const std::string> wanted);

/// The cell without the spaces of any kind, and the invisible marks, at its ends.
std::string_view trim_cell(std::string_view cell);

/// The lines with one space for each run of spaces and tabs within them, and none at their ends.
std::string with_single_spaces(std::string_view lines);

struct Requoted {
  /// How many bytes were rewritten. If not all, a cell whose quote is not closed comes next.
  size_t used = 0;
  /// Whether that cell can be closed no more, since other text follows its closing quote.
  bool is_stray = false;
};

/// Appends `lines` to `out` with each quoted cell in the standard form. They must start at a cell
/// and end with a line break.
Requoted requote(std::string_view lines, char separator, Quoting quoting, std::string& out,
                 QuotesSeen& seen);

arrow::csv::ParseOptions parse_options(char separator, Quoting quoting);

/// Takes some whole rows, and the share of the file that has been read with them.
using TakeBlock = std::function<void(const arrow::csv::BlockParser&, double share)>;

struct BlocksRead {
  /// What is wrong with the row after those that were passed on. Empty if the file has ended.
  std::string problem;
  QuotesSeen quotes;
};

/// Passes on the rows below the header. `quoting` is asked when the first quote comes, if one does.
BlocksRead read_blocks(const TableFile& file, const CsvHeader& header,
                       const std::function<Quoting()>& quoting, const TakeBlock& take);

/// Calls `visit(row, cell, is_quoted)` for each row of a block. A cell without quotes is trimmed.
void visit_cells(const arrow::csv::BlockParser& block, int place, const auto& visit) {
  int64_t row = 0;
  // Arrow's versions differ in which flags follow.
  const auto pass_on = [&](const uint8_t* data, uint32_t size, bool is_quoted, auto... /*flags*/) {
    const std::string_view cell(reinterpret_cast<const char*>(data), size);
    visit(row++, is_quoted ? cell : trim_cell(cell), is_quoted);
    return arrow::Status::OK();
  };
  ensure(block.VisitColumn(place, pass_on).ok(), "only a visitor can make a visit fail");
}

/// The next two may read the whole table, once. They need `file.findings`.
Quoting find_quoting(const TableFile& file, const CsvHeader& header);

/// The sign that marks decimals in a column's number such as 1.234, whose own sign is `written`.
std::optional<char> find_decimal(const TableFile& file, const CsvHeader& header, int place,
                                 char written);

}  // namespace squall
