#pragma once

#include <cstdint>
#include <optional>

#include "base/raw_ids.h"
#include "tables/cells.h"

namespace squall {

/// The cells as ids. In a file without types, ids that are all plain integers count as integers:
/// `7` is one, and `007` is not. With `allow_point`, so is `7.0`.
RawIds read_ids(const Cells& cells, bool allow_point = false);

/// Numbers the raw ids of one node type in the order in which they are added. An integer and its
/// decimal text are the same id.
class IdMap {
 public:
  static constexpr int64_t kAbsent = -1;

  int64_t size() const { return ids_.size(); }
  const RawIds& ids() const { return ids_; }

  /// Adds those that are new, and returns the first row that was not.
  std::optional<int64_t> add(const RawIds& ids);

  /// Each id's number, or kAbsent.
  Buffer<int64_t> find(const RawIds& ids) const;

  /// The same ids, numbered in rising order.
  IdMap sorted() const;

 private:
  /// The slot that holds the id, or the empty one where it would go.
  size_t slot_of(int64_t id) const;
  size_t slot_of(std::string_view id) const;
  void rebuild(int64_t capacity);

  RawIds ids_;
  Buffer<int64_t> slots_ = Buffer<int64_t>(1, kAbsent);
};

}  // namespace squall
