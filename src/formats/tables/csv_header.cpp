// Finds the header of a CSV file that may start with a title or use another separator than was
// declared. Arrow splits each of the first lines with each likely separator, and the first split
// that has all the wanted columns wins. Only then are comments and spaces tried, since a title
// could pass for those. If no split has all the columns, the one with most of them is returned, so
// that the error can list the columns that the file does have.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "formats/tables/arrow_status.h"
#include "formats/tables/cells.h"
#include "formats/tables/csv.h"
#include "formats/tables/source.h"
#include "formats/tables/text_input.h"

namespace squall {
namespace {

constexpr int kLinesSearched = 100;

/// The start of a file, of which only as much is read as is asked for.
class FileStart {
 public:
  explicit FileStart(const TableFile& file) : file_(file), input_(file) {}

  bool has_text_at(size_t at) {
    while (at >= text_.size() && read_more()) {
    }
    return at < text_.size();
  }

  /// Where the line after the one at `start` begins.
  size_t line_end(size_t start) {
    size_t end = text_.find_first_of("\r\n", start);
    for (size_t searched = text_.size(); end == std::string::npos; searched = text_.size()) {
      if (searched - start > kLongestRowBytes) {
        reject("{} has a line longer than {} where its header should be", file_.path.string(),
               format_bytes(kLongestRowBytes));
      }
      if (!read_more()) return text_.size();
      end = text_.find_first_of("\r\n", searched);
    }
    return end + (has_text_at(end + 1) && text_.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }

  std::string_view line(size_t start) {
    const size_t end = line_end(start);
    return trim_cell(trim(std::string_view(text_).substr(start, end - start)));
  }

  /// The names in the row at `layout.start`. They are none if it is no such row.
  CsvHeader split(const CsvLayout& layout) {
    CsvHeader header{layout, {}, layout.start};
    const Quoting quoting = file_.quoting.value_or(Quoting::kDoubled);
    // A quoted name may hold line breaks.
    for (int lines = 0; lines < kLinesSearched && has_text_at(header.end); ++lines) {
      header.end = line_end(header.end);
      const std::string row = row_text(header);
      std::string standard;
      QuotesSeen seen;
      const Requoted done = requote(row, layout.separator, quoting, standard, seen);
      if (done.is_stray) break;
      if (done.used == row.size()) return with_names(std::move(header), standard, quoting);
    }
    header.end = line_end(layout.start);
    return with_names(header, row_text(header), Quoting::kNone);
  }

 private:
  bool read_more() { return more_ && (more_ = input_.read_into(text_), true); }

  std::string row_text(const CsvHeader& header) const {
    std::string row = text_.substr(header.layout.start, header.end - header.layout.start) + "\n";
    if (header.layout.is_comment) row.erase(0, row.find_first_not_of("# "));
    return header.layout.splits_at_blanks ? with_single_spaces(row) : row;
  }

  CsvHeader with_names(CsvHeader header, std::string_view row, Quoting quoting) const {
    if (row.starts_with('\n') || row.starts_with('\r')) return header;
    arrow::csv::BlockParser block(parse_options(header.layout.separator, quoting), -1, -1, 1);
    uint32_t used = 0;
    check_read(block.Parse(row, &used), file_.path.string());
    for (int place = 0; block.num_rows() > 0 && place < block.num_cols(); ++place) {
      visit_cells(block, place, [&](int64_t /*row*/, std::string_view name, bool is_quoted) {
        name = trim_cell(trim(name));
        header.names.emplace_back(file_.escapes_formulas ? unescape_formula(name) : name);
        header.has_quotes |= is_quoted;
      });
    }
    return header;
  }

  const TableFile& file_;
  TextInput input_;
  std::string text_;
  bool more_ = true;
};

/// The ways to split the line at `start`.
std::vector<CsvLayout> layouts_to_try(const TableFile& file, FileStart& text, size_t start,
                                      bool loosely) {
  std::vector<CsvLayout> layouts;
  if (text.line(start).empty()) return layouts;
  const bool is_comment = loosely && text.line(start).starts_with('#');
  for (const char separator : file.separator.value_or(',') + std::string(",;\t|")) {
    if (is_comment || !loosely) layouts.push_back({separator, start, is_comment});
  }
  if (loosely) layouts.push_back({' ', start, is_comment, true});
  return layouts;
}

using RowCells = std::vector<std::string>;

bool is_number(const std::string& cell) {
  const Readings readings = readings_of(cell);
  return readings.with_point || readings.with_comma;
}

/// Whether most cells are filled, and have numbers just where the row `below` has them.
bool is_like(const RowCells& cells, const RowCells& below) {
  if (2 * std::ranges::count(cells, "") >= std::ssize(cells)) return false;
  return cells.size() != below.size() ||
         std::ranges::equal(cells, below, [](const auto& a, const auto& b) {
           return means_empty(a) || means_empty(b) || is_number(a) == is_number(b);
         });
}

/// Tells rows from titles among the lines above a header, which it is given from the top down.
class LinesAbove {
 public:
  LinesAbove(const CsvHeader& header, RowCells below)
      : header_(header), names_(header.names), below_(std::move(below)) {}

  bool is_row(const RowCells& cells, bool is_adjacent) {
    if (cells.empty() || cells.front().starts_with('#')) return false;
    const size_t width = header_.names.size();
    if (std::ranges::all_of(cells, is_number) && cells.size() >= std::min<size_t>(width, 2)) {
      return true;
    }
    if (cells.size() == earlier_width_) return true;
    const size_t names =
        std::ranges::count_if(cells, [&](const auto& cell) { return !names_.find(cell).empty(); });
    if (names >= 2 && 2 * names > cells.size()) earlier_width_ = cells.size();
    // The names of groups of columns are repeated, or leave gaps.
    std::set<std::string> distinct(cells.begin(), cells.end());
    const bool has_gaps = distinct.erase("") > 0;
    const size_t filled = cells.size() - std::ranges::count(cells, "");
    if (cells.size() != width ||
        (distinct.size() < filled && std::ranges::none_of(cells, is_number))) {
      return false;
    }
    if (is_adjacent && !has_gaps && width > 1 && !header_.layout.is_comment) return true;
    return is_like(cells, below_) && (is_adjacent || (width > 1 && ++like_rows_ > 1));
  }

 private:
  const CsvHeader& header_;
  ColumnIndex names_;
  /// The first row under the header.
  RowCells below_;
  /// The number of cells in an earlier header, which lacks some of the wanted columns.
  size_t earlier_width_ = 0;
  int like_rows_ = 0;
};

/// Rejects a header that stands below rows of data, as it does in a file that was sorted or joined
/// to another. What is above a header is not read.
void require_no_rows_above(const TableFile& file, FileStart& text, const CsvHeader& header) {
  if (header.layout.start == 0) return;
  const auto cells_at = [&](size_t start) {
    if (!text.has_text_at(start) || text.line(start).empty()) return RowCells();
    return text.split({header.layout.separator, start, false, header.layout.splits_at_blanks})
        .names;
  };
  LinesAbove above(header, cells_at(header.end));
  std::optional<size_t> first_row;
  int lines = 0;
  for (size_t start = 0; start < header.layout.start; start = text.line_end(start), ++lines) {
    const bool is_adjacent = text.line_end(start) == header.layout.start;
    if (!first_row && above.is_row(cells_at(start), is_adjacent)) first_row = start;
  }
  if (!first_row) return;
  reject(
      "{}: the header is on line {}, and a line above it looks like a row: {}. Move the header to "
      "the top or, if that line is a note, start it with #.",
      file.path.string(), lines + 1, quote(text.line(*first_row)));
}

}  // namespace

CsvHeader find_csv_header(const TableFile& file, std::span<const std::string> wanted) {
  FileStart text(file);
  const std::scoped_lock lock(file.findings->mutex);
  std::optional<CsvLayout>& known = file.findings->of_file[file.path].layout;
  const auto split = [&](const CsvLayout& layout) {
    CsvHeader header = text.split(layout);
    header.wanted.assign(wanted.begin(), wanted.end());
    return header;
  };
  if (known) return split(*known);
  CsvHeader best;
  int64_t best_found = -1;
  for (const bool loosely : {false, true}) {
    size_t start = 0;
    for (int line = 0; line < kLinesSearched && start <= kBatchBytes && text.has_text_at(start);
         ++line, start = text.line_end(start)) {
      for (const CsvLayout& layout : layouts_to_try(file, text, start, loosely)) {
        CsvHeader header = text.split(layout);
        const ColumnIndex index(header.names);
        const int64_t found = std::ranges::count_if(
            wanted, [&](const auto& name) { return !index.find(name).empty(); });
        if (found == std::ssize(wanted)) {
          require_no_rows_above(file, text, header);
          known = layout;
          return split(layout);
        }
        if (found > best_found) std::tie(best, best_found) = std::pair(std::move(header), found);
      }
    }
  }
  if (join(best.names, "").find('\0') != std::string::npos) {
    reject(
        "{} is not text, or is in UTF-16 without a byte order mark. Save it as UTF-8, or set "
        "format.encoding, for instance to utf-16le.",
        file.path.string());
  }
  return best;
}

}  // namespace squall
