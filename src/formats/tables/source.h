// What each format gives the table reader.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/tables/table_file.h"

namespace squall {

/// About how many numbers, and how many bytes of text, a batch holds.
inline constexpr int64_t kBatchValues = 1 << 18;
inline constexpr int64_t kBatchBytes = 1 << 20;

/// A longer row, or JSON record, is refused.
inline constexpr int64_t kLongestRowBytes = 16 << 20;

/// Takes the wanted columns of a batch, in the order asked for, and the share of the file that has
/// been read with it.
using EmitBatch = std::function<void(const arrow::ArrayVector&, double share)>;

struct TableSource {
  std::vector<std::string> header;
  /// Reads the columns at these places of the header. There is at least one, and none comes twice.
  std::function<void(std::span<const int> places, const EmitBatch&)> read;
  /// The file is a valid table without any rows, and so without a header.
  bool has_no_rows = false;
  /// As in `CellOrigin`, for the column at a place.
  bool decimal_comma = false;
  std::function<std::optional<char>(int place, char written)> find_decimal;
};

/// Each of these opens a file of one format. Where a header has to be looked for, it is one that
/// has the `wanted` columns if any does.
TableSource open_parquet(const TableFile& file, std::span<const std::string> wanted);
TableSource open_csv(const TableFile& given, std::span<const std::string> wanted);
TableSource open_json(const TableFile& file, std::span<const std::string> wanted);
TableSource open_hdf5(const TableFile& file, std::span<const std::string> wanted);
TableSource open_lines(const TableFile& given);

struct CsvRowCounts {
  int64_t filled = 0;
  /// The blank rows before the last filled one, and after it.
  int64_t inner_blank = 0, last_blank = 0;
};

CsvRowCounts count_csv_rows(const TableFile& given, std::span<const std::string> wanted);

/// Whether the file is named as Spark names the parts of a table. Such a part may be empty, and in
/// JSON it lacks the columns that are null in all its rows.
bool is_spark_part(const TableFile& file);

/// What pandas calls an index without a name in a Parquet file.
inline constexpr const char* kUnnamedIndex = "__index_level_0__";

/// Finds columns by name. Failing an exact match, their loose names are compared. Failing that,
/// "index" and "Unnamed: 0" stand for a data frame's index that has no name.
class ColumnIndex {
 public:
  explicit ColumnIndex(std::span<const std::string> header);

  /// The places of all the columns that the name matches equally well.
  std::span<const int> find(const std::string& name) const;

 private:
  std::unordered_map<std::string, std::vector<int>> exact_, loose_;
  std::vector<int> unnamed_;
};

}  // namespace squall
