// Maps raw ids to node numbers, in the order in which they were added. While the ids are integers
// that count up by one, a lookup is a subtraction and there is no table. Otherwise a hash table
// with linear probing is kept under two thirds full. A slot holds only a node's number plus one, or
// zero if it is empty, and the ids themselves stay in the list. Subtracting one from an empty slot
// gives `kNoNode`.
//
// Different files may spell one id differently, so a lookup also matches an integer with its
// decimal text, "7.0" with 7, and the composed and decomposed forms of Unicode text.
#include "construct/read/id_map.h"

#include <utf8proc.h>

#include <numeric>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"

namespace squall {
namespace {

std::optional<int64_t> plain_integer(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (digits.empty() || (digits[0] == '0' && text.size() > 1)) return std::nullopt;
  return std::ranges::all_of(digits, is_digit) ? parse_integer(text) : std::nullopt;
}

std::string_view without_point(std::string_view text) {
  return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
}

std::string in_form(std::string_view text, utf8proc_option_t form) {
  utf8proc_uint8_t* changed = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                 std::ssize(text), &changed, form);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&free)> owned(changed, free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<char*>(changed), size);
}

uint64_t hash_of(int64_t id) { return mix(id); }
uint64_t hash_of(std::string_view id) {
  return hash_bytes(std::as_bytes(std::span(id.begin(), id.end())));
}
bool is_at(const IdList& ids, int64_t index, int64_t id) { return ids.integer(index) == id; }
bool is_at(const IdList& ids, int64_t index, std::string_view id) { return ids.text(index) == id; }

}  // namespace

RawIds read_ids(const Cells& cells) {
  RawIds ids = cells.ids();
  if (!cells.origin().untyped || !ids.is_text) return ids;
  RawIds integers;
  for (int64_t row = 0; row < ids.size(); ++row) {
    const auto number = plain_integer(ids.texts[row]);
    if (!number) return ids;
    integers.integers.push_back(*number);
  }
  return integers;
}

IdMap::IdMap(Workspace& workspace, IdList ids)
    : workspace_(&workspace), ids_(std::move(ids)), slots_(workspace) {
  if (!ids_.counts_up()) make_room(size());
}

template <typename Id>
uint32_t& IdMap::slot_of(Id id) const {
  auto slot = static_cast<int64_t>(__uint128_t{hash_of(id)} * slots_.size() >> 64);
  while (slots_[slot] != 0 && !is_at(ids_, slots_[slot] - 1, id)) {
    if (++slot == slots_.size()) slot = 0;
  }
  return slots_[slot];
}

void IdMap::make_room(int64_t count) {
  if (3 * count < 2 * slots_.size()) return;
  slots_ = BigArray<uint32_t>(*workspace_);
  slots_ = BigArray<uint32_t>(*workspace_, 3 * count + 16);
  for (int64_t i = 0; i < size(); ++i) {
    (ids_.is_text() ? slot_of(ids_.text(i)) : slot_of(ids_.integer(i))) = i + 1;
  }
}

template <typename Id>
bool IdMap::add_one(Id id) {
  if (size() == kMostNodes) reject("a type has more nodes than the limit of {}", kMostNodes);
  if constexpr (std::is_integral_v<Id>) {
    if (ids_.counts_up()) {
      if (find_integer(id) != kNoNode) return false;
      ids_.push_back(id);
      if (!ids_.counts_up()) make_room(size());
      return true;
    }
  }
  make_room(size() + 1);
  uint32_t& slot = slot_of(id);
  if (slot != 0) return false;
  ids_.push_back(id);
  slot = size();
  return true;
}

std::optional<int64_t> IdMap::add(const RawIds& ids) {
  if (ids.is_text && !ids_.is_text() && size() > 0) {
    IdList texts(*workspace_);
    for (int64_t i = 0; i < size(); ++i) texts.push_back(ids_.spell(i));
    *this = IdMap(*workspace_, std::move(texts));
  }
  std::optional<int64_t> first_known;
  for (int64_t row = 0; row < ids.size(); ++row) {
    const bool added = ids.is_text      ? add_one(ids.texts[row])
                       : ids_.is_text() ? add_one<std::string_view>(ids.spell(row))
                                        : add_one(ids.integers[row]);
    if (!added && !first_known) first_known = row;
  }
  return first_known;
}

NodeNumber IdMap::find_integer(int64_t id) const {
  if (ids_.is_text()) return find_text(std::to_string(id));
  if (!ids_.counts_up()) return slot_of(id) - 1;
  const uint64_t index = static_cast<uint64_t>(id) - static_cast<uint64_t>(ids_.integer(0));
  return std::cmp_less(index, size()) ? index : kNoNode;
}

NodeNumber IdMap::find_text(std::string_view id) const {
  if (!ids_.is_text()) {
    const auto number = plain_integer(without_point(id));
    return number ? find_integer(*number) : kNoNode;
  }
  if (const uint32_t slot = slot_of(id)) return slot - 1;
  if (plain_integer(without_point(id))) return slot_of(without_point(id)) - 1;
  for (const utf8proc_option_t form : {UTF8PROC_COMPOSE, UTF8PROC_DECOMPOSE}) {
    if (const uint32_t slot = slot_of<std::string_view>(in_form(id, form))) return slot - 1;
  }
  return kNoNode;
}

Buffer<NodeNumber> IdMap::find(const RawIds& ids) const {
  Buffer<NodeNumber> found(ids.size());
  const bool is_quick = ids_.counts_up() && !ids.is_text;
  parallel_for(ids.size(), is_quick ? INT32_MAX : 1 << 13, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      found[row] = ids.is_text ? find_text(ids.texts[row]) : find_integer(ids.integers[row]);
    }
  });
  return found;
}

std::optional<IdMap> IdMap::without_points() const {
  if (!ids_.is_text()) return std::nullopt;
  IdMap integers(*workspace_);
  bool has_point = false;
  for (int64_t i = 0; i < size(); ++i) {
    const auto number = plain_integer(without_point(ids_.text(i)));
    if (!number) return std::nullopt;
    has_point |= ids_.text(i).ends_with(".0");
    integers.add_one(*number);
  }
  return has_point ? std::optional(std::move(integers)) : std::nullopt;
}

IdMap IdMap::sorted() const {
  IdList ids(*workspace_);
  if (ids_.is_text()) {
    const BigArray<NodeNumber> order(*workspace_, size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](NodeNumber i) { return ids_.text(i); });
    for (const NodeNumber i : order) ids.push_back(ids_.text(i));
  } else {
    const BigArray<int64_t> integers(*workspace_, size());
    for (int64_t i = 0; i < size(); ++i) integers[i] = ids_.integer(i);
    std::ranges::sort(integers);
    for (const int64_t id : integers) ids.push_back(id);
  }
  return {*workspace_, std::move(ids)};
}

}  // namespace squall
