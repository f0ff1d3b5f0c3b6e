// Columns of lists. Their rows have one size like any others, so they can be sorted and joined
// while the lists stay where they are.
#pragma once

#include "construct/assemble/whole_graph.h"
#include "graph/list_place.h"

namespace squall {

class ListWriter {
 public:
  explicit ListWriter(Workspace& workspace) : places_(workspace), items_(workspace) {}

  /// It may have at most `ListPlace::kLongest` ids.
  void append(std::span<const int32_t> list);

  /// Of the `info`, this sets the type of the rows and the sizes of the lists.
  ColumnData finish(ColumnInfo info);

 private:
  SpoolWriter places_, items_;
  int64_t count_ = 0, longest_ = 0;
};

/// Takes a column's lists in the order of its rows.
class ListReader {
 public:
  explicit ListReader(const ColumnData& column)
      : places_(column.bytes), items_(*column.list_items) {}

  /// It stays valid until the next call.
  std::span<const int32_t> next();

 private:
  SpoolReader places_;
  const Spool& items_;
  Buffer<int32_t> list_;
};

}  // namespace squall
