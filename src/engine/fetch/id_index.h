// Gives the distinct ids of a batch dense local numbers. The table uses open addressing with linear
// probing, and is at most two thirds full. A slot holds only a number, and the id that it stands
// for is found in the list of ids. When the ids may come to a sixteenth of a known bound, the table
// is rebuilt with a slot for every possible id, and nothing is hashed. An id's number never
// changes, and does not depend on which form the table has.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <span>

#include "base/buffer.h"
#include "base/error.h"
#include "base/ids.h"

namespace squall {

/// Numbers distinct ids in the order in which they are first added.
template <typename Id>
class IdIndex {
 public:
  IdIndex() = default;
  /// Makes an index for ids below `bound`. Once the ids are a fair share of that range, a table
  /// indexed by id replaces the hashing.
  explicit IdIndex(int64_t bound) : bound_(bound) {}

  const Buffer<Id>& ids() const { return ids_; }
  Buffer<Id> release() && { return std::move(ids_); }

  /// Adds the ids that are new, and returns the number of every id given.
  Buffer<LocalId> add(std::span<const Id> ids) {
    reserve(ids_.size() + ids.size());
    if (is_direct_) return add_directly(ids);
    Buffer<LocalId> numbers(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      if (i + kAhead < ids.size()) __builtin_prefetch(&slots_[home(ids[i + kAhead])]);
      LocalId& slot = slots_[slot_of(ids[i])];
      if (slot == kEmpty) {
        slot = static_cast<LocalId>(ids_.size());
        ids_.push_back(ids[i]);
      }
      numbers[i] = slot;
    }
    return numbers;
  }

  std::optional<LocalId> find(Id id) const {
    const LocalId number = slots_[slot_of(id)];
    return number == kEmpty ? std::nullopt : std::optional(number);
  }

 private:
  static constexpr LocalId kEmpty = -1;
  static constexpr size_t kAhead = 16;

  /// Does the work of `add` once the table is indexed by id. It avoids a branch on whether an id is
  /// new, which the processor could not predict.
  Buffer<LocalId> add_directly(std::span<const Id> ids) {
    Buffer<LocalId> numbers(ids.size());
    auto next = static_cast<LocalId>(ids_.size());
    ids_.resize(next + ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      if (i + kAhead < ids.size())
        __builtin_prefetch(&slots_[static_cast<size_t>(ids[i + kAhead])]);
      LocalId& slot = slots_[static_cast<size_t>(ids[i])];
      const auto is_new = static_cast<LocalId>(slot == kEmpty);
      ids_[next] = ids[i];
      numbers[i] = slot += is_new * (next - kEmpty);
      next += is_new;
    }
    ids_.resize(next);
    return numbers;
  }

  /// The slot at which the search for an id starts, chosen by Fibonacci hashing.
  size_t home(Id id) const { return static_cast<uint64_t>(id) * 0x9e3779b97f4a7c15ULL >> shift_; }

  size_t slot_of(Id id) const {
    if (is_direct_) return static_cast<size_t>(id);
    size_t slot = home(id);
    while (slots_[slot] != kEmpty && ids_[slots_[slot]] != id)
      slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  void reserve(size_t count) {
    if (count > INT32_MAX) fail("a batch reaches over 2^31 nodes. Lower its size or the fanout.");
    if (is_direct_ || 3 * count <= 2 * slots_.size()) return;
    is_direct_ = bound_ > 0 && bound_ <= 16 * count;
    slots_.assign(is_direct_ ? bound_ : std::bit_ceil(2 * count), kEmpty);
    shift_ = 64 - std::countr_zero(slots_.size());
    for (size_t i = 0; i < ids_.size(); ++i) slots_[slot_of(ids_[i])] = static_cast<LocalId>(i);
  }

  Buffer<Id> ids_;
  Buffer<LocalId> slots_ = {kEmpty, kEmpty};
  int shift_ = 63;
  size_t bound_ = 0;
  bool is_direct_ = false;
};

/// A table that gives the nodes of one type their local ids in a batch. `add` turns global ids into
/// local ids, and `ids()` lists the global id of each local id.
using NodeIndex = IdIndex<GlobalId>;

}  // namespace squall
