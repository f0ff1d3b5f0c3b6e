#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/raw_ids.h"

namespace arrow {
class Array;
}

namespace squall {

/// What the numbers of a column were read from. `kFlags` are words such as t and yes.
enum class NumberKind : uint8_t { kNothing, kPlain, kTimes, kFlags };

/// Row-major numbers, with NaN for an empty cell.
struct Numbers {
  /// The number of values in a row. It is zero if every cell is empty.
  int64_t width = 0;
  Buffer<double> values;
  /// The first row that was padded with zeros, if any.
  std::optional<int64_t> padded_row;
  NumberKind kind = NumberKind::kNothing;
};

/// Row i has the ids from offsets[i] up to offsets[i + 1].
struct IdLists {
  std::vector<int32_t> offsets = {0};
  RawIds ids;
};

/// Where cells come from, and how that file spells them.
struct CellOrigin {
  std::string file;
  std::string column;
  /// How many rows of data come before these cells in the file.
  int64_t first_row = 0;
  /// The file has no types, so text that looks like a number is one.
  bool untyped = false;
  /// Whether a comma may mark decimals.
  bool decimal_comma = false;
  /// Whether a list that is shorter than the others is padded with zeros.
  bool pads_lists = false;
  /// The sign that marks decimals, if the user has named it.
  std::optional<char> decimal;
  /// Says which sign marks decimals in a number such as 1.234 or 1,234, whose own sign is
  /// `written`, if the table shows it. It may read the whole table.
  std::function<std::optional<char>(char written)> find_decimal;
};

/// Whether the text is one of the ways in which programs write a missing value, such as NA or null,
/// in any letter case. Among numbers, none of them can mean anything else.
bool means_empty(std::string_view text);

/// One column of one batch. A cell that cannot be read as asked is an InputError.
class Cells {
 public:
  using Separator = std::optional<std::string>;

  Cells(const std::shared_ptr<arrow::Array>& array, CellOrigin origin);

  int64_t size() const;
  const CellOrigin& origin() const { return origin_; }
  bool holds_text() const;
  bool holds_lists() const;
  /// Whether the cells are text, or lists of text.
  bool holds_text_items() const;
  /// Whether the cell has no value at all. Empty text and an empty list are values.
  bool is_null(int64_t row) const;

  /// A copy in which these words are read as missing numbers.
  Cells with_missing(std::vector<std::string> words) const;

  /// Reads the cells as ids: integers if the column has a numeric type, and text otherwise.
  RawIds ids() const;

  /// Does the same, but leaves out each empty cell and appends its row to `empty_rows`.
  RawIds ids(std::vector<int64_t>& empty_rows) const;

  /// Reads each cell as a list of text ids. A cell may be a list, a single value, or text to be
  /// split at `separator`. Empty ids are left out.
  IdLists id_lists(const Separator& separator) const;

  /// Reads the cells as text. An empty cell gives empty text.
  Texts texts() const;

  /// Reads each cell as a row of numbers. A list gives several, as does text that holds
  /// `separator`. All rows have one length, which must be `width` unless that is zero. Dates, times
  /// and durations give seconds.
  Numbers numbers(const Separator& separator = {}, int64_t width = 0) const;

  /// Returns the values without copying them, if every cell is a full list of `width` values of
  /// `float32`. Otherwise the span is empty, and `numbers` must be used.
  std::span<const float> floats(int64_t width) const;

  /// Rejects numbers of another kind than the column's earlier ones, whose kind is kept in `kind`.
  void require_same_kind(const Numbers& numbers, NumberKind& kind) const;

  /// The number that a cell's text spells, if any. An empty cell gives NaN.
  std::optional<double> read_number(std::string_view text) const;

  /// Names a cell for an error message, by its file, row and column.
  std::string place(int64_t row) const;
  [[noreturn]] void reject_row(int64_t row, std::string_view problem) const;

 private:
  /// The cells as runs of items. A cell that is not a list is a run of one, or is split.
  struct Runs;
  Runs runs(const Separator& separator, bool may_have_brackets) const;
  Runs split_texts(const std::string& separator, bool may_have_brackets) const;
  struct Spelled;
  Spelled read_spelled(std::string_view text) const;
  Buffer<double> scalars(const Runs& runs, NumberKind& kind) const;
  Buffer<double> spelled_scalars(const Runs& runs, NumberKind& kind) const;
  RawIds float_ids(std::vector<int64_t>& empty_rows) const;
  bool is_declared_missing(std::string_view text) const;
  std::optional<char> decimal_mark(char written) const;
  [[noreturn]] void reject_type(std::string_view wanted) const;

  std::shared_ptr<arrow::Array> array_;
  CellOrigin origin_;
  std::vector<std::string> missing_;
};

}  // namespace squall
