#include "construct/id_map.h"

#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"

namespace squall {
namespace {

std::optional<int64_t> plain_integer(std::string_view text, bool allow_point) {
  // A data frame writes a column of integers like this once it has held a missing value.
  if (allow_point && text.ends_with(".0")) text.remove_suffix(2);
  const auto number = parse_integer(text);
  return number && std::to_string(*number) == text ? number : std::nullopt;
}

RawIds as_text(const RawIds& ids) {
  RawIds texts{.is_text = true};
  for (int64_t row = 0; row < ids.size(); ++row) texts.texts.push_back(ids.spell(row));
  return texts;
}

}  // namespace

RawIds read_ids(const Cells& cells, bool allow_point) {
  RawIds ids = cells.ids();
  if (!cells.untyped() || !ids.is_text) return ids;
  RawIds integers;
  for (int64_t row = 0; row < ids.size(); ++row) {
    const auto number = plain_integer(ids.texts[row], allow_point);
    if (!number) return ids;
    integers.integers.push_back(*number);
  }
  return integers;
}

size_t IdMap::slot_of(int64_t id) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = mix(id) & mask;
  while (slots_[slot] != kAbsent && ids_.integers[slots_[slot]] != id) slot = (slot + 1) & mask;
  return slot;
}

size_t IdMap::slot_of(std::string_view id) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = hash_bytes(std::as_bytes(std::span(id))) & mask;
  while (slots_[slot] != kAbsent && ids_.texts[slots_[slot]] != id) slot = (slot + 1) & mask;
  return slot;
}

void IdMap::rebuild(int64_t capacity) {
  slots_.assign(std::bit_ceil(static_cast<uint64_t>(2 * capacity + 1)), kAbsent);
  for (int64_t i = 0; i < size(); ++i) {
    slots_[ids_.is_text ? slot_of(ids_.texts[i]) : slot_of(ids_.integers[i])] = i;
  }
}

std::optional<int64_t> IdMap::add(const RawIds& ids) {
  const bool becomes_text = ids.is_text && !ids_.is_text;
  if (becomes_text) ids_ = as_text(ids_);
  const int64_t capacity = size() + ids.size();
  if (becomes_text || 2 * capacity >= std::ssize(slots_)) rebuild(capacity);

  std::optional<int64_t> first_known;
  for (int64_t row = 0; row < ids.size(); ++row) {
    const std::string text = ids_.is_text ? ids.spell(row) : "";
    int64_t& slot = slots_[ids_.is_text ? slot_of(text) : slot_of(ids.integers[row])];
    if (slot != kAbsent) {
      first_known = first_known.value_or(row);
      continue;
    }
    slot = size();
    ids_.is_text ? ids_.texts.push_back(text) : ids_.integers.push_back(ids.integers[row]);
  }
  return first_known;
}

Buffer<int64_t> IdMap::find(const RawIds& ids) const {
  const auto find_one = [&](int64_t row) {
    if (!ids.is_text)
      return slots_[ids_.is_text ? slot_of(ids.spell(row)) : slot_of(ids.integers[row])];
    const std::string_view text = ids.texts[row];
    if (ids_.is_text) return slots_[slot_of(text)];
    const auto number = plain_integer(text, /*allow_point=*/true);
    return number ? slots_[slot_of(*number)] : kAbsent;
  };
  Buffer<int64_t> found(ids.size());
  parallel_for(ids.size(), 1 << 13, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) found[row] = find_one(row);
  });
  return found;
}

IdMap IdMap::sorted() const {
  RawIds ids{ids_.is_text, ids_.integers};
  std::ranges::sort(ids.integers);
  std::vector<std::string_view> texts(ids_.texts.size());
  for (int64_t i = 0; i < ids_.texts.size(); ++i) texts[i] = ids_.texts[i];
  std::ranges::sort(texts);
  for (const std::string_view text : texts) ids.texts.push_back(text);
  IdMap map;
  map.add(ids);
  return map;
}

}  // namespace squall
