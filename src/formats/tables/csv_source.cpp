// Turns the blocks of a CSV file into columns of text. It leaves out the rows that are not data:
// blank ones, comments, the header where it comes again, and a line of dashes under a header.
#include <arrow/array/builder_binary.h>

#include <map>
#include <unordered_set>

#include "base/text.h"
#include "formats/tables/arrow_status.h"
#include "formats/tables/cells.h"
#include "formats/tables/csv.h"
#include "formats/tables/source.h"

namespace squall {
namespace {

using CsvBlock = arrow::csv::BlockParser;

enum class RowKind : uint8_t { kBlank, kData, kSkipped };

class CsvRows {
 public:
  CsvRows(const TableFile& file, const CsvHeader& header) : file_(file), header_(header) {
    // Under a header of numbers, such as the 0,1 of a data frame, an equal row is data.
    const auto is_word = [](const std::string& name) { return !name.empty() && !parse_real(name); };
    if (std::ranges::none_of(header.names, is_word)) return;
    for (const std::string& name : header.names) {
      names_.push_back(loose_name(name));
      name_starts_ += lower_case(name.substr(0, 1)) + names_.back().substr(0, 1);
    }
    name_set_.insert(names_.begin(), names_.end());
  }

  /// Calls `take(block, kinds, share)`, where `kinds` says what each of the block's rows is.
  void read(const auto& take) {
    const auto sort_rows = [&](const CsvBlock& block, double share) {
      std::vector<RowKind> kinds = kinds_of(block);
      take(block, kinds, share);
      rows_ += std::ranges::count(kinds, RowKind::kData);
    };
    const BlocksRead result =
        read_blocks(file_, header_, [&] { return find_quoting(file_, header_); }, sort_rows);
    if (!result.problem.empty()) {
      reject("{}, row {}: {}", file_.path.string(), rows_ + 1, result.problem);
    }
  }

 private:
  std::vector<RowKind> kinds_of(const CsvBlock& block) {
    std::vector kinds(block.num_rows(), RowKind::kBlank);
    int64_t blank = block.num_rows();
    for (int place = 0; place < block.num_cols() && blank > 0; ++place) {
      visit_cells(block, place, [&](int64_t row, std::string_view cell, bool is_quoted) {
        // Spreadsheets save an empty row as bare separators, and a lone missing value as "".
        const bool is_lone_gap = is_quoted && block.num_cols() == 1;
        if (kinds[row] != RowKind::kBlank || (trim(cell).empty() && !is_lone_gap)) return;
        kinds[row] =
            place == 0 && !is_quoted && is_comment(cell) ? RowKind::kSkipped : RowKind::kData;
        --blank;
      });
    }
    std::vector<int64_t> under_headers;
    if (std::exchange(is_under_header_, false)) under_headers.push_back(0);
    for (const auto& [row, cells] : rows_of_names(block)) {
      if (kinds[row] != RowKind::kData) continue;
      kinds[row] = RowKind::kSkipped;
      under_headers.push_back(row + 1);
      if (cells == names_ && cells.size() > 1 && !names_may_be_data()) continue;
      reject(
          "{}, row {}: {} looks like {}. Remove it or, if it is data, rename a column.",
          file_.path.string(),
          rows_ + std::count(kinds.begin(), kinds.begin() + row, RowKind::kData) + 1,
          quote(join(cells, std::string(1, header_.layout.separator))),
          cells == names_ ? "the header again" : "a second header, with another order of columns");
    }
    skip_rules(block, under_headers, kinds);
    return kinds;
  }

  /// Skips those of the sorted `rows` that hold only dashes, as sqlcmd writes them under a header.
  void skip_rules(const CsvBlock& block, std::vector<int64_t> rows, std::vector<RowKind>& kinds) {
    is_under_header_ = std::erase(rows, block.num_rows()) > 0;
    std::map<int64_t, size_t> dashes;
    for (const int64_t row : rows) dashes[row] = 0;
    for (int place = 0; place < block.num_cols() && !dashes.empty(); ++place) {
      visit_cells(block, place, [&](int64_t row, std::string_view cell, bool is_quoted) {
        const auto found = dashes.find(row);
        if (found == dashes.end()) return;
        found->second = std::max(found->second, cell.size());
        if (is_quoted || cell.empty() || cell.find_first_not_of('-') != std::string_view::npos) {
          dashes.erase(found);
        }
      });
    }
    // A single dash marks a missing value.
    for (const auto& [row, longest] : dashes) {
      if (longest > 1) kinds[row] = RowKind::kSkipped;
    }
  }

  /// Whether a row that repeats the header could be data, as from,to is in a graph of words. It
  /// could if other rows hold such a word too, and no column has only numbers.
  bool names_may_be_data() {
    if (names_may_be_data_) return *names_may_be_data_;
    bool is_mentioned = false;
    std::vector<bool> has_words(names_.size()), has_numbers(names_.size());
    const auto take = [&](const CsvBlock& block, double /*share*/) {
      const auto headers = rows_of_names(block);
      for (int place = 0; place < block.num_cols(); ++place) {
        visit_cells(block, place, [&](int64_t row, std::string_view cell, bool /*is_quoted*/) {
          if (means_empty(cell) || headers.contains(row)) return;
          is_mentioned = is_mentioned || is_name(cell);
          (parse_real(cell) ? has_numbers : has_words)[place] = true;
        });
      }
    };
    read_blocks(file_, header_, [&] { return find_quoting(file_, header_); }, take);
    for (size_t place = 0; place < names_.size(); ++place) {
      if (has_numbers[place] && !has_words[place]) is_mentioned = false;
    }
    return names_may_be_data_.emplace(is_mentioned);
  }

  bool is_comment(std::string_view cell) const {
    return header_.layout.is_comment && cell.starts_with('#') &&
           (cell.size() == 1 || cell[1] == ' ' || cell.substr(1) == header_.names.front());
  }

  bool is_name(std::string_view cell) const {
    if (cell.empty()) return name_set_.contains("");
    const auto first = static_cast<char>(std::tolower(static_cast<unsigned char>(cell.front())));
    return name_starts_.find(first) != std::string::npos && name_set_.contains(loose_name(cell));
  }

  /// The rows that hold the columns' names in any order, with their cells as loose names.
  std::map<int64_t, std::vector<std::string>> rows_of_names(const CsvBlock& block) const {
    std::map<int64_t, std::vector<std::string>> rows;
    for (int place = 0; !names_.empty() && place < block.num_cols(); ++place) {
      visit_cells(block, place, [&](int64_t row, std::string_view cell, bool /*is_quoted*/) {
        if (place > 0 && !rows.contains(row)) return;
        if (is_name(trim(cell))) {
          rows[row].push_back(loose_name(trim(cell)));
        } else if (place > 0) {
          rows.erase(row);
        }
      });
      if (rows.empty()) break;
    }
    std::erase_if(
        rows, [&](const auto& row) { return !std::ranges::is_permutation(row.second, names_); });
    return rows;
  }

  const TableFile& file_;
  const CsvHeader& header_;
  /// The loose names, and their first letters. All are empty if no row can repeat them.
  std::vector<std::string> names_;
  std::unordered_set<std::string> name_set_;
  std::string name_starts_;
  std::optional<bool> names_may_be_data_;
  /// Whether the next block starts right under a header.
  bool is_under_header_ = header_.end > 0;
  int64_t rows_ = 0;
};

bool has_unclear_backslashes(const TableFile& file) {
  if (file.quoting) return false;
  const std::scoped_lock lock(file.findings->mutex);
  return file.findings->of_file[file.path].backslashes_unclear;
}

void read_columns(const TableFile& file, const CsvHeader& header, std::span<const int> places,
                  const EmitBatch& emit) {
  const std::string path = file.path.string();
  int64_t blank_rows = file.blank_rows;
  CsvRows(file, header).read([&](const CsvBlock& block, std::vector<RowKind>& kinds, double share) {
    for (RowKind& kind : kinds) {
      if (kind == RowKind::kBlank && blank_rows-- > 0) kind = RowKind::kData;
    }
    const bool is_unclear = has_unclear_backslashes(file);
    arrow::ArrayVector arrays;
    for (const int place : places) {
      arrow::StringBuilder builder;
      visit_cells(block, place, [&](int64_t row, std::string_view cell, bool is_quoted) {
        if (is_unclear && is_quoted && cell.find('\\') != std::string_view::npos) {
          reject(
              "{}, column {}: the backslashes in {} may be text or, as Spark writes them, escapes. "
              "Set format.quoting to 'doubled' or 'backslash'.",
              path, quote(header.names[place]), quote(cell));
        }
        if (file.escapes_formulas) cell = unescape_formula(cell);
        if (kinds[row] == RowKind::kData) check_read(builder.Append(cell), path);
      });
      arrays.push_back(check_read(builder.Finish(), path));
    }
    emit(arrays, share);
  });
}

TableSource source_of(const TableFile& file, const std::shared_ptr<const CsvHeader>& header) {
  return {.header = header->names, .read = [=](std::span<const int> places, const EmitBatch& emit) {
            read_columns(file, *header, places, emit);
          }};
}

/// A file that is not known as part of a table is a table by itself.
TableFile in_table(const TableFile& file) {
  return file.findings ? file : with_findings({file}).front();
}

}  // namespace

TableSource open_csv(const TableFile& given, std::span<const std::string> wanted) {
  const TableFile file = in_table(given);
  const auto header = std::make_shared<const CsvHeader>(find_csv_header(file, wanted));
  if (header->names.empty()) {
    if (is_spark_part(file)) return {.has_no_rows = true};
    reject("{} is empty; it needs a header with {}", file.path.string(), join(wanted, ", "));
  }
  TableSource source = source_of(file, header);
  source.decimal_comma = file.decimal ? file.decimal == ',' : header->layout.separator != ',';
  // Every column of every batch gets a copy of this function, so it holds only pointers.
  source.find_decimal = [shared = std::make_shared<TableFile>(file), header](int place,
                                                                             char written) {
    return find_decimal(*shared, *header, place, written);
  };
  return source;
}

TableSource open_lines(const TableFile& given) {
  TableFile file = given;
  file.quoting = Quoting::kNone;
  return source_of(file, std::make_shared<const CsvHeader>(CsvHeader{{'\x1f'}, {""}}));
}

CsvRowCounts count_csv_rows(const TableFile& given, std::span<const std::string> wanted) {
  const TableFile file = in_table(given);
  const CsvHeader header = find_csv_header(file, wanted);
  CsvRowCounts counts;
  if (header.names.empty()) return counts;
  CsvRows(file, header).read([&](const CsvBlock& /*block*/, const auto& kinds, double /*share*/) {
    for (const RowKind kind : kinds) {
      if (kind == RowKind::kBlank) ++counts.last_blank;
      if (kind != RowKind::kData) continue;
      ++counts.filled;
      counts.inner_blank += std::exchange(counts.last_blank, 0);
    }
  });
  return counts;
}

}  // namespace squall
