#pragma once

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

/// Row-major numbers, with NaN for an empty cell.
struct Numbers {
  /// Zero if every cell is empty.
  int64_t width = 0;
  Buffer<double> values;
  /// The first row that was padded with zeros, if any.
  std::optional<int64_t> padded_row;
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
  /// Rows of data before these cells.
  int64_t first_row = 0;
  /// The file has no types, so text that looks like a number is one.
  bool untyped = false;
  bool decimal_comma = false;
  /// A list that is shorter than others ends in zeros.
  bool pads_lists = false;
};

/// The ways in which programs write a missing value: NA, null and the like.
bool means_empty(std::string_view text);

/// One column of one batch. A cell that cannot be read as asked is an InputError.
class Cells {
 public:
  using Separator = std::optional<std::string>;

  Cells(const std::shared_ptr<arrow::Array>& array, CellOrigin origin);

  int64_t size() const;
  const CellOrigin& origin() const { return origin_; }
  bool holds_text() const;

  /// Integers if the column has a numeric type, and text otherwise.
  RawIds ids() const;

  /// As text, from lists, single values, or text that holds `separator`. Empty ones are left out.
  IdLists id_lists(const Separator& separator) const;

  /// An empty cell gives empty text.
  Texts texts() const;

  /// Lists give vectors, as does text that holds `separator`. All have one length, which is `width`
  /// unless that is zero.
  Numbers numbers(const Separator& separator = {}, int64_t width = 0) const;

  /// What `numbers` would give, in place, if the cells are whole lists of `float32`. Else nothing.
  std::span<const float> floats(int64_t width) const;

  /// The number that a cell's text spells, if any. An empty cell gives NaN.
  std::optional<double> read_number(std::string_view text) const;

  /// The file, the row and the column.
  std::string place(int64_t row) const;
  [[noreturn]] void reject_row(int64_t row, std::string_view problem) const;

 private:
  /// The cells as runs of items. A cell that is not a list is a run of one, or is split.
  struct Runs;
  Runs runs(const Separator& separator, bool may_have_brackets) const;
  Runs split_texts(const std::string& separator, bool may_have_brackets) const;
  Buffer<double> scalars(const Runs& runs) const;
  [[noreturn]] void reject_type(std::string_view wanted) const;

  std::shared_ptr<arrow::Array> array_;
  CellOrigin origin_;
};

}  // namespace squall
