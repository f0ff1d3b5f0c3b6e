#include "construct/read/join_rows.h"

#include <cmath>

#include "construct/spill/sorter.h"

namespace squall {

Spool RowJoin::arranged(const Spool& rows, std::span<const std::byte> absent) const {
  RowSorter sorter(workspace_, std::ssize(absent), count_, count_);
  SpoolReader reader(rows);
  nodes_.for_batches<NodeNumber>([&](std::span<const NodeNumber> batch) {
    for (const NodeNumber node : batch) sorter.add(node, reader.next(absent.size()));
  });
  SpoolWriter result(workspace_);
  uint64_t next = 0;
  sorter.drain([&](uint64_t node, std::span<const std::byte> row) {
    while (next++ < node) result.append(absent);
    result.append(row);
  });
  for (; std::cmp_less(next, count_); ++next) result.append(absent);
  return result.finish();
}

void RowJoin::arrange(ColumnData& column) const {
  const ColumnInfo& info = column.info;
  std::vector<std::byte> absent(column.row_bytes());
  if (!info.is_input()) {
    const double missing = info.role == ColumnRole::kClassLabel ? kNoClass : std::nan("");
    from_doubles(std::vector(info.width, missing), info.dtype, absent.data());
  }
  column.bytes = arranged(column.bytes, absent);
}

void RowJoin::arrange(SplitData& split) const {
  split.members = arranged(split.members, std::array{std::byte{0}});
}

}  // namespace squall
