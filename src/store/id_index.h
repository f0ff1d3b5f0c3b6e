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
  const Buffer<Id>& ids() const { return ids_; }
  Buffer<Id> release() && { return std::move(ids_); }

  /// Returns each id's number.
  Buffer<LocalId> add(std::span<const Id> ids) {
    constexpr size_t kAhead = 12;
    reserve(ids_.size() + ids.size());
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

  /// Fibonacci hashing.
  size_t home(Id id) const { return static_cast<uint64_t>(id) * 0x9e3779b97f4a7c15ULL >> shift_; }

  size_t slot_of(Id id) const {
    size_t slot = home(id);
    while (slots_[slot] != kEmpty && ids_[slots_[slot]] != id)
      slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  void reserve(size_t count) {
    if (count > INT32_MAX) fail("a batch reaches over 2^31 nodes. Lower its size or the fanout.");
    if (3 * count <= 2 * slots_.size()) return;
    slots_.assign(std::bit_ceil(2 * count), kEmpty);
    shift_ = 64 - std::countr_zero(slots_.size());
    for (size_t i = 0; i < ids_.size(); ++i) slots_[slot_of(ids_[i])] = static_cast<LocalId>(i);
  }

  Buffer<Id> ids_;
  Buffer<LocalId> slots_ = {kEmpty, kEmpty};
  int shift_ = 63;
};

using NodeIndex = IdIndex<GlobalId>;

}  // namespace squall
