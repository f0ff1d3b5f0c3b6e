#include "construct/assemble/list_column.h"

namespace squall {

void ListWriter::append(std::span<const int32_t> list) {
  places_.put(ListPlace{count_, std::ssize(list)}.packed());
  if (!list.empty()) items_.append(std::as_bytes(list));
  count_ += std::ssize(list);
  longest_ = std::max(longest_, std::ssize(list));
}

ColumnData ListWriter::finish(ColumnInfo info) {
  info.dtype = DType::kInt64;
  info.lists = {count_, longest_, info.lists.bound};
  return {std::move(info), places_.finish(), std::make_shared<Spool>(items_.finish())};
}

std::span<const int32_t> ListReader::next() {
  const auto [start, length] = ListPlace::unpack(places_.take<int64_t>());
  list_.resize(length);
  if (length > 0)
    items_.read_at(start * int64_t{sizeof(int32_t)}, std::as_writable_bytes(std::span(list_)));
  return list_;
}

}  // namespace squall
