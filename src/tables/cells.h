#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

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
};

/// One column of one batch. A cell that cannot be read as asked is an InputError.
class Cells {
 public:
  Cells(std::shared_ptr<arrow::Array> array, CellOrigin origin);

  int64_t size() const;
  bool untyped() const { return origin_.untyped; }

  /// Integers if the column has a numeric type, and text otherwise.
  RawIds ids() const;

  /// An empty cell gives empty text.
  Texts texts() const;

  /// Lists give vectors, as does text that holds `separator`. All have one length.
  Numbers numbers(const std::optional<std::string>& separator = {}) const;

  /// Names the file, the row and the column before `problem`.
  [[noreturn]] void reject_row(int64_t row, std::string_view problem) const;

 private:
  Numbers numbers_from_text(const std::optional<std::string>& separator) const;
  Numbers numbers_from_lists() const;
  double parse_number(int64_t row, std::string_view text) const;
  void check_length(int64_t row, int64_t length, Numbers& numbers) const;
  [[noreturn]] void reject_type(std::string_view wanted) const;

  std::shared_ptr<arrow::Array> array_;
  CellOrigin origin_;
};

}  // namespace squall
