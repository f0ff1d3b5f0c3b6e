// What each format gives the table reader.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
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
  std::function<void(const EmitBatch&)> read;
  bool decimal_comma = false;
};

/// Each of these opens a file of one format, and rejects it if it lacks one of the columns.
TableSource open_parquet(const TableFile& file, std::span<const std::string> columns);
TableSource open_csv(const TableFile& file, std::span<const std::string> columns);
TableSource open_json(const TableFile& file, std::span<const std::string> columns);
TableSource open_hdf5(const TableFile& file, std::span<const std::string> columns);
TableSource open_lines(const TableFile& file);

/// The place of `name` in `header`. Failing an exact match, case, spaces and underscores are
/// ignored.
std::optional<int> find_column(std::span<const std::string> header, std::string_view name);

/// Returns the place of each name in `header`. Rejects a name that is missing, or is there twice.
std::vector<int> require_columns(const TableFile& file, std::span<const std::string> header,
                                 std::span<const std::string> names);

}  // namespace squall
