#pragma once

#include "construct/assemble/whole_graph.h"
#include "formats/files/json.h"
#include "formats/tables/writer.h"

namespace squall {

/// A column of lists as a table has it: tokens by their ids, and categories by their names.
class ExportedLists {
 public:
  explicit ExportedLists(const ColumnData& column);

  /// Fills `lists` with those of the next rows.
  OutputColumn::Values next(int64_t rows, IdLists& lists);

  /// The transform that makes the same column from them again.
  static Json transform(const ColumnInfo& info, TableFormat format);

 private:
  const ColumnInfo& info_;
  ListReader reader_;
  std::vector<std::string> names_;
};

}  // namespace squall
