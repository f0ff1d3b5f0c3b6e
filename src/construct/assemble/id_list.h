#pragma once

#include <string>

#include "base/raw_ids.h"
#include "construct/spill/big_array.h"

namespace squall {

/// The raw ids of one node type, in input order. Integers that count up by one take no memory.
class IdList {
 public:
  explicit IdList(Workspace& workspace) : numbers_(workspace), bytes_(workspace) {}

  /// Makes the list of the ids 0 to `count` - 1.
  static IdList counting(Workspace& workspace, int64_t count);

  int64_t size() const { return size_; }
  bool is_text() const { return is_text_; }
  bool counts_up() const { return !is_text_ && numbers_.size() == 0; }

  int64_t integer(int64_t index) const { return counts_up() ? first_ + index : numbers_[index]; }
  std::string_view text(int64_t index) const {
    const int64_t start = index == 0 ? 0 : numbers_[index - 1];
    return {bytes_.begin() + start, bytes_.begin() + numbers_[index]};
  }
  std::string spell(int64_t index) const {
    return is_text_ ? std::string(text(index)) : std::to_string(integer(index));
  }

  /// Appends the id at `index` to `ids`, and marks `ids` as text or integers to match this list.
  void copy_to(RawIds& ids, int64_t index) const;

  /// A list holds either integers or text, so only one of these overloads may be used on it.
  void push_back(int64_t id);
  void push_back(std::string_view id);

 private:
  int64_t size_ = 0, first_ = 0;
  bool is_text_ = false;
  /// The integer ids or, for text ids, where each one ends in `bytes_`.
  BigArray<int64_t> numbers_;
  BigArray<char> bytes_;
};

}  // namespace squall
