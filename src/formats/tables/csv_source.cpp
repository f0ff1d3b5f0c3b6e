// Reads CSV piece by piece. Arrow's block parser splits the whole rows of a piece, and the
// unfinished last row is carried over to the next. Every cell is passed on as text. Arrow's
// streaming reader is not used, because it reads far ahead and lets an unclosed quote run to the
// end of the file.
#include <arrow/array/builder_binary.h>
#include <arrow/csv/parser.h>

#include "base/text.h"
#include "formats/tables/arrow_status.h"
#include "formats/tables/csv_header.h"
#include "formats/tables/source.h"
#include "formats/tables/text_input.h"

namespace squall {
namespace {

class CsvRows {
 public:
  CsvRows(const TableFile& file, CsvHeader header, std::vector<int> places)
      : path_(file.path), header_(std::move(header)), places_(std::move(places)) {
    options_.delimiter = header_.separator;
    options_.newlines_in_values = true;
    options_.quoting = file.format == TableFormat::kCsv;
  }

  void read(const EmitBatch& emit) {
    options_.invalid_row_handler = [this](const auto& row) { return judge(row); };
    TextInput input(path_);
    std::string text;
    bool more = true;
    while (more && text.size() <= header_.end) more = input.read_into(text);
    text.erase(0, header_.end);
    while (true) {
      if (!more) text += '\n';
      const size_t used = parse(text, [&](const auto& arrays) { emit(arrays, input.share()); });
      text.erase(0, used);
      if (more ? std::ssize(text) > kLongestRowBytes : !trim(text).empty()) {
        reject("{}, row {}: a quote is never closed{}: {}", path_, rows_ + 1,
               more ? ", or the row is longer than " + format_bytes(kLongestRowBytes) : "",
               quote(text));
      }
      if (!more) return;
      more = input.read_into(text);
    }
  }

 private:
  /// Decides what to do with a row that has the wrong number of cells. A blank row is skipped, and
  /// any other is recorded as the problem to report.
  arrow::csv::InvalidRowResult judge(const arrow::csv::InvalidRow& row) {
    const std::string blanks = std::string(" \t\x1a") + header_.separator;
    if (row.text.find_first_not_of(blanks) == std::string_view::npos) {
      return arrow::csv::InvalidRowResult::Skip;
    }
    problem_ = fmt::format("it has {} cells, and the header has {}: {}", row.actual_columns,
                           row.expected_columns, quote(row.text));
    problem_at_ = row.text.data();
    return arrow::csv::InvalidRowResult::Error;
  }

  /// Passes on the whole rows in `text`, and returns their length.
  size_t parse(std::string_view text, const std::function<void(const arrow::ArrayVector&)>& take) {
    arrow::csv::BlockParser parser(options_, static_cast<int32_t>(header_.names.size()), -1,
                                   INT32_MAX);
    uint32_t used = 0;
    const arrow::Status status = parser.Parse(text, &used);
    if (!status.ok() && problem_at_ != nullptr) {
      // The rows before the faulty one are parsed first. That gives its row number, and lets an
      // earlier fault be reported before it.
      parse(text.substr(0, std::exchange(problem_at_, nullptr) - text.data()), take);
      reject("{}, row {}: {}", path_, rows_ + 1, problem_);
    }
    check_read(status, path_);
    const std::vector<bool> filled = filled_rows(parser);
    arrow::ArrayVector arrays;
    for (const int place : places_) arrays.push_back(column(parser, place, filled));
    rows_ += arrays.front()->length();
    take(arrays);
    return used;
  }

  void visit_cells(const arrow::csv::BlockParser& parser, int place, const auto& visit) const {
    int64_t row = 0;
    // Arrow's versions differ in which flags follow.
    const auto pass_on = [&](const uint8_t* data, uint32_t size, auto... /*flags*/) {
      visit(row++, std::string_view(reinterpret_cast<const char*>(data), size));
      return arrow::Status::OK();
    };
    check_read(parser.VisitColumn(place, pass_on), path_);
  }

  /// Returns which rows have any content, since spreadsheets save an empty row as bare separators.
  std::vector<bool> filled_rows(const arrow::csv::BlockParser& parser) const {
    std::vector<bool> filled(parser.num_rows());
    int64_t blank = parser.num_rows();
    for (int place = 0; place < parser.num_cols() && blank > 0; ++place) {
      visit_cells(parser, place, [&](int64_t row, std::string_view cell) {
        if (filled[row] || trim(cell).empty()) return;
        filled[row] = true;
        --blank;
      });
    }
    return filled;
  }

  std::shared_ptr<arrow::Array> column(const arrow::csv::BlockParser& parser, int place,
                                       const std::vector<bool>& filled) const {
    arrow::StringBuilder builder;
    visit_cells(parser, place, [&](int64_t row, std::string_view cell) {
      if (!filled[row]) return;
      // A line break in a cell is the same whatever system saved the file.
      const bool plain = cell.find('\r') == std::string_view::npos;
      check_read(plain ? builder.Append(cell)
                       : builder.Append(replace_all(replace_all(cell, "\r\n", "\n"), "\r", "\n")),
                 path_);
    });
    return check_read(builder.Finish(), path_);
  }

  std::string path_;
  CsvHeader header_;
  std::vector<int> places_;
  arrow::csv::ParseOptions options_ = arrow::csv::ParseOptions::Defaults();
  int64_t rows_ = 0;
  std::string problem_;
  const char* problem_at_ = nullptr;
};

}  // namespace

TableSource open_csv(const TableFile& file, std::span<const std::string> columns) {
  TextInput input(file.path);
  std::string start;
  input.read_into(start);
  input.read_into(start);
  const CsvHeader header = find_csv_header(start, file, columns);
  const std::vector<int> places = require_columns(file, header.names, columns);
  return {[=](const EmitBatch& emit) { CsvRows(file, header, places).read(emit); },
          header.separator == ';'};
}

TableSource open_lines(const TableFile& file) {
  return {[=](const EmitBatch& emit) { CsvRows(file, {'\x1f', {""}}, {0}).read(emit); }};
}

}  // namespace squall
