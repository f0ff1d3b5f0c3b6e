// Decides what a table of CSV does not declare: how it quotes, and which sign marks its decimals.
// A file is judged as a whole, and what it leaves open is asked of the table's other files, so that
// the answer does not depend on where the rows were cut. Nothing is read until a cell needs the
// answer. Where two readings fit, the file is refused.
#include "base/error.h"
#include "base/text.h"
#include "formats/tables/csv.h"

namespace squall {
namespace {

FileFindings& findings_of(const TableFile& file) { return file.findings->of_file[file.path]; }

/// Calls `visit(file, header)` for each of the table's files that has the same separator.
void for_like_files(const TableFile& file, const CsvHeader& header, const auto& visit) {
  for (TableFile other : file.findings->files) {
    other.findings = file.findings;
    const CsvHeader found = find_csv_header(other, header.wanted);
    if (!found.names.empty() && found.layout.separator == header.layout.separator) {
      visit(other, found);
    }
  }
}

QuotingTrial try_quoting(const TableFile& file, const CsvHeader& header, Quoting quoting) {
  std::map<Quoting, QuotingTrial>& trials = findings_of(file).trials;
  if (trials.contains(quoting)) return trials.at(quoting);
  QuotingTrial trial;
  const auto note = [&](int64_t /*row*/, std::string_view cell, bool /*is_quoted*/) {
    trial.looks_quoted |= cell.starts_with('"') &&
                          (cell.ends_with('"') || cell.find('"', 1) == std::string_view::npos);
  };
  const auto take = [&](const arrow::csv::BlockParser& block, double /*share*/) {
    trial.rows += block.num_rows();
    for (int place = 0; quoting == Quoting::kNone && place < block.num_cols(); ++place) {
      visit_cells(block, place, note);
    }
  };
  const BlocksRead read = read_blocks(file, header, [&] { return quoting; }, take);
  trial.fits = read.problem.empty();
  trial.quotes = read.quotes;
  return trials[quoting] = trial;
}

/// Files with commas or semicolons nearly always quote. Those with tabs and the like often do not.
bool usually_quotes(const CsvHeader& header) {
  return header.layout.separator == ',' || header.layout.separator == ';';
}

/// Rejects a file that fits the standard quoting, but also fits another that gives other rows.
void require_one_reading(const TableFile& file, const CsvHeader& header,
                         const QuotingTrial& doubled) {
  const auto also_fits = [&](Quoting quoting, const char* name, int64_t least_difference) {
    const QuotingTrial other = try_quoting(file, header, quoting);
    if (!other.fits || std::abs(other.rows - doubled.rows) < least_difference) return other.fits;
    reject(
        "{} has {} rows if its quotes enclose cells in the standard way, and {} if they do not. "
        "Set format.quoting to 'doubled' or '{}'.",
        file.path.string(), doubled.rows, other.rows, name);
  };
  if (doubled.quotes.backslash && !doubled.quotes.lone_backslash) {
    findings_of(file).backslashes_unclear = also_fits(Quoting::kBackslash, "backslash", 1);
  }
  // One address of two lines, with a comma in each, would pass for two rows.
  if (doubled.quotes.line_break && !header.has_quotes && header.names.size() > 1) {
    also_fits(Quoting::kNone, "none", usually_quotes(header) ? 2 : 1);
  }
}

/// If no quoting fits, the one that gets furthest is chosen, so that reading names the real fault.
Quoting own_quoting(const TableFile& file, const CsvHeader& header) {
  const QuotingTrial doubled = try_quoting(file, header, Quoting::kDoubled);
  if (doubled.fits) return Quoting::kDoubled;
  const QuotingTrial backslash = try_quoting(file, header, Quoting::kBackslash);
  if (backslash.fits) return Quoting::kBackslash;
  if (!header.has_quotes) {
    const QuotingTrial plain = try_quoting(file, header, Quoting::kNone);
    const bool is_better = plain.fits || plain.rows > std::max(doubled.rows, backslash.rows);
    if (is_better && !(plain.looks_quoted && usually_quotes(header))) return Quoting::kNone;
  }
  return backslash.rows > doubled.rows ? Quoting::kBackslash : Quoting::kDoubled;
}

Quoting table_quoting(const TableFile& file, const CsvHeader& header) {
  const auto [known, is_new] =
      file.findings->quotings.try_emplace(header.layout.separator, Quoting::kDoubled);
  Quoting& needed = known->second;
  if (!is_new) return needed;
  for_like_files(file, header, [&](const TableFile& other, const CsvHeader& its_header) {
    const Quoting own = own_quoting(other, its_header);
    if (try_quoting(other, its_header, own).fits) needed = std::max(needed, own);
  });
  return needed;
}

Quoting choose_quoting(const TableFile& file, const CsvHeader& header) {
  const QuotingTrial doubled = try_quoting(file, header, Quoting::kDoubled);
  if (!doubled.fits) return own_quoting(file, header);
  const Quoting needed = table_quoting(file, header);
  const QuotingTrial trial = try_quoting(file, header, needed);
  const bool is_plain = needed == Quoting::kNone;
  if (needed == Quoting::kDoubled || !trial.fits || (is_plain && header.has_quotes)) {
    require_one_reading(file, header, doubled);
    return Quoting::kDoubled;
  }
  if (is_plain && trial.looks_quoted && usually_quotes(header)) {
    reject(
        "{} has cells in quotes, and in another file of its table quotes are only text. Set "
        "format.quoting to 'none', or save the files alike.",
        file.path.string());
  }
  return needed;
}

void note_marks(std::string_view cell, ColumnMarks& marks) {
  if (cell.find_first_of(".,") == std::string_view::npos) {
    marks.suggests_thousands = marks.suggests_thousands || parse_integer(cell).has_value();
    return;
  }
  const Readings readings = readings_of(cell);
  marks.shown.add(readings);
  marks.has_words |= !readings.with_point && !readings.with_comma;
  marks.suggests_thousands |= readings.is_ambiguous() && cell.ends_with('0');
}

const std::vector<ColumnMarks>& file_marks(const TableFile& file, const CsvHeader& header) {
  std::vector<ColumnMarks>& columns = findings_of(file).marks;
  if (!columns.empty()) return columns;
  columns.resize(header.names.size());
  const auto take = [&](const arrow::csv::BlockParser& block, double /*share*/) {
    for (int place = 0; place < block.num_cols(); ++place) {
      visit_cells(block, place, [&](int64_t /*row*/, std::string_view cell, bool /*is_quoted*/) {
        note_marks(cell, columns[place]);
      });
    }
  };
  read_blocks(file, header, [&] { return find_quoting(file, header); }, take);
  return columns;
}

const std::map<std::string, ColumnMarks>& table_marks(const TableFile& file,
                                                      const CsvHeader& header) {
  std::map<std::string, ColumnMarks>& columns = file.findings->marks[header.layout.separator];
  if (!columns.empty()) return columns;
  for_like_files(file, header, [&](const TableFile& other, const CsvHeader& its_header) {
    const std::vector<ColumnMarks>& marks = file_marks(other, its_header);
    for (size_t place = 0; place < marks.size(); ++place) {
      columns[loose_name(its_header.names[place])].add(marks[place]);
    }
  });
  return columns;
}

}  // namespace

std::vector<TableFile> with_findings(std::vector<TableFile> files) {
  const auto findings = std::make_shared<CsvFindings>();
  findings->files = files;
  for (TableFile& file : files) file.findings = findings;
  return files;
}

Quoting find_quoting(const TableFile& file, const CsvHeader& header) {
  if (file.quoting) return *file.quoting;
  const std::scoped_lock lock(file.findings->mutex);
  std::optional<Quoting>& found = findings_of(file).quoting;
  if (!found) found = choose_quoting(file, header);
  return *found;
}

std::optional<char> find_decimal(const TableFile& file, const CsvHeader& header, int place,
                                 char written) {
  const std::scoped_lock lock(file.findings->mutex);
  if (const auto mark = file_marks(file, header)[place].shown.only()) return mark;
  const std::map<std::string, ColumnMarks>& columns = table_marks(file, header);
  const ColumnMarks& own = columns.at(loose_name(header.names[place]));
  if (own.shown.point || own.shown.comma) return own.shown.only();
  MarksShown others;
  for (const auto& [name, marks] : columns) {
    if (!marks.has_words) others.add(marks.shown);
  }
  // Spreadsheets separate with semicolons where the comma marks decimals. Elsewhere, 1,2 in another
  // column may well be a list, so it only casts doubt.
  const char separator = header.layout.separator;
  if (separator == ';' || others.only() == '.') return others.only();
  if (others.only() == ',') return std::nullopt;
  const bool has_thousands = separator == ',' && own.suggests_thousands;
  return written == '.' || has_thousands ? std::optional('.') : std::nullopt;
}

}  // namespace squall
