// A list of integer ids that count up by one is stored as its first id and its size. The ids are
// written out only when one breaks that pattern. Text ids are stored end to end, and `numbers_`
// then holds the offset at which each ends.
#include "construct/assemble/id_list.h"

#include "base/error.h"

namespace squall {

IdList IdList::counting(Workspace& workspace, int64_t count) {
  IdList ids(workspace);
  ids.size_ = count;
  return ids;
}

void IdList::copy_to(RawIds& ids, int64_t index) const {
  ids.is_text = is_text_;
  is_text_ ? ids.texts.push_back(text(index)) : ids.integers.push_back(integer(index));
}

void IdList::push_back(int64_t id) {
  ensure(!is_text_, "a list of ids is of one kind");
  if (size_ == 0) first_ = id;
  if (!counts_up() || __int128_t{id} - first_ != size_) {
    for (int64_t index = numbers_.size(); index < size_; ++index)
      numbers_.push_back(first_ + index);
    numbers_.push_back(id);
  }
  ++size_;
}

void IdList::push_back(std::string_view id) {
  ensure(is_text_ || size_ == 0, "a list of ids is of one kind");
  is_text_ = true;
  bytes_.append(id);
  numbers_.push_back(bytes_.size());
  ++size_;
}

}  // namespace squall
