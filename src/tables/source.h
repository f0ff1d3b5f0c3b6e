// What each format gives the table reader.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tables/table_file.h"

namespace squall {

struct TableSource {
  /// The wanted columns of the next batch, in the order asked for. None at the end of the file.
  std::function<arrow::ArrayVector()> next;
  bool decimal_comma = false;
};

TableSource open_parquet(const TableFile& file, std::span<const std::string> columns);
TableSource open_csv(const TableFile& file, std::span<const std::string> columns);

/// The place of `name` in `header`. Failing an exact match, case, spaces and underscores are
/// ignored.
std::optional<int> find_column(std::span<const std::string> header, std::string_view name);

/// Rejects a name that is missing from the header, or is there twice.
std::vector<int> require_columns(const TableFile& file, std::span<const std::string> header,
                                 std::span<const std::string> names);

}  // namespace squall
