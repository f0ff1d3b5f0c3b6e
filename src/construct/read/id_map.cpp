// Maps raw ids to node numbers, in the order in which they were added. While the ids are integers
// that count up by one, a lookup is a subtraction and there is no table. Otherwise a hash table
// with linear probing is kept under two thirds full. A slot holds only a node's number plus one, or
// zero if it is empty, and the ids themselves stay in the list. Subtracting one from an empty slot
// gives `kNoNode`.
//
// Different files may spell one id differently, so a lookup also matches an integer with its
// decimal text, "7.0" with 7, and the Unicode forms of one text. Ids are stored as the user spelled
// them. The few that are not in their normal form are indexed a second time, by that form.
#include "construct/read/id_map.h"

#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"
#include "construct/columns/spelling.h"

namespace squall {
namespace {

/// Whether the text is a float such as 9007199254740994.0, whose neighbours round to it too.
bool has_lost_digits(std::string_view id) {
  constexpr int64_t kExact = int64_t{1} << 53;
  const auto number =
      id.size() > 17 && id.ends_with('0') && !plain_integer(id) ? whole_number(id) : std::nullopt;
  return number && (*number >= kExact || *number <= -kExact);
}

/// Takes the decimals off ids such as 7.000, which a format for floats gives to all of a column. It
/// does so only where the table shows that they are decimals, and not thousands.
void drop_three_decimals(const Cells& cells, Texts& ids) {
  constexpr size_t kEndLength = 4;
  Texts whole;
  for (int64_t i = 0; i < ids.size(); ++i) {
    std::string_view id = ids[i];
    if (id.ends_with(".000") || id.ends_with(",000")) {
      const auto number = plain_integer(id.substr(0, id.size() - kEndLength));
      if (!number || cells.read_number(id) != double(*number)) return;
      if (std::abs(double(*number)) >= 0x1p53) return;
      id.remove_suffix(kEndLength);
    } else if (!means_empty(id)) {
      return;
    }
    whole.push_back(id);
  }
  ids = std::move(whole);
}

uint64_t hash_of(int64_t id) { return mix(id); }
uint64_t hash_of(std::string_view id) {
  return hash_bytes(std::as_bytes(std::span(id.begin(), id.end())));
}
bool is_at(const IdList& ids, int64_t index, int64_t id) { return ids.integer(index) == id; }
bool is_at(const IdList& ids, int64_t index, std::string_view id) { return ids.text(index) == id; }

}  // namespace

int64_t SparseIds::row_of(int64_t index) const {
  for (const int64_t row : empty_rows) index += int{row <= index};
  return index;
}

RawIds as_integers(RawIds ids) {
  if (!ids.is_text) return ids;
  RawIds integers;
  for (int64_t i = 0; i < ids.size(); ++i) {
    const auto number = plain_integer(ids.texts[i]);
    if (!number) return ids;
    integers.integers.push_back(*number);
  }
  return integers;
}

SparseIds read_sparse_ids(const Cells& cells) {
  SparseIds read;
  read.ids = cells.ids(read.empty_rows);
  if (cells.origin().untyped) {
    drop_three_decimals(cells, read.ids.texts);
    read.ids = as_integers(std::move(read.ids));
  }
  for (int64_t i = 0; read.ids.is_text && i < read.ids.size(); ++i) {
    if (!has_lost_digits(read.ids.texts[i])) continue;
    cells.reject_row(read.row_of(i), fmt::format("the id {} has lost digits as a float. Store ids "
                                                 "as integers or text.",
                                                 quote(read.ids.texts[i])));
  }
  return read;
}

RawIds read_ids(const Cells& cells) {
  SparseIds read = read_sparse_ids(cells);
  if (read.empty_rows.empty()) return std::move(read.ids);
  cells.reject_row(
      read.empty_rows.front(),
      fmt::format("the id is empty (in {})", count_in_batch(cells, std::ssize(read.empty_rows))));
}

struct IdMap::Forms {
  IdMap texts;
  /// The node that each of the texts stands for.
  BigArray<NodeNumber> nodes;
};

IdMap::IdMap(Workspace& workspace, IdList ids)
    : workspace_(&workspace), ids_(std::move(ids)), slots_(workspace) {
  if (!ids_.counts_up()) make_room(size());
  for (int64_t node = 0; ids_.is_text() && node < size(); ++node) note_form(node);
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
  if constexpr (!std::is_integral_v<Id>) note_form(size() - 1);
  return true;
}

void IdMap::note_form(NodeNumber node) {
  if (!may_change_form(ids_.text(node))) return;
  const std::string form = normal_form(ids_.text(node));
  if (form == ids_.text(node)) return;
  if (!forms_) {
    forms_ = std::make_shared<Forms>(Forms{IdMap(*workspace_), BigArray<NodeNumber>(*workspace_)});
  }
  if (forms_->texts.add_one<std::string_view>(form)) forms_->nodes.push_back(node);
}

NodeNumber IdMap::find_form(std::string_view id) const {
  if (!ids_.is_text()) return kNoNode;
  if (const uint32_t slot = slot_of(id)) return slot - 1;
  if (!forms_ && !may_change_form(id)) return kNoNode;
  const std::string form = normal_form(id);
  if (const uint32_t slot = slot_of<std::string_view>(form)) return slot - 1;
  const uint32_t slot = forms_ ? forms_->texts.slot_of<std::string_view>(form) : 0;
  return slot == 0 ? kNoNode : forms_->nodes[slot - 1];
}

std::optional<int64_t> IdMap::add_all(const RawIds& ids, const auto& is_known) {
  if (ids.is_text && ids.size() > 0 && !ids_.is_text() && size() > 0) {
    IdList texts(*workspace_);
    for (int64_t i = 0; i < size(); ++i) texts.push_back(ids_.spell(i));
    *this = IdMap(*workspace_, std::move(texts));
  }
  std::optional<int64_t> first_known;
  for (int64_t row = 0; row < ids.size(); ++row) {
    const bool added = ids.is_text      ? !is_known(ids.texts[row]) && add_one(ids.texts[row])
                       : ids_.is_text() ? add_one<std::string_view>(ids.spell(row))
                                        : add_one(ids.integers[row]);
    if (!added && !first_known) first_known = row;
  }
  return first_known;
}

std::optional<int64_t> IdMap::add(const RawIds& ids) {
  return add_all(ids, [](std::string_view /*id*/) { return false; });
}

std::optional<int64_t> IdMap::add_by_meaning(const RawIds& ids) {
  return add_all(ids, [&](std::string_view id) {
    return (forms_ || may_change_form(id)) && find_form(id) != kNoNode;
  });
}

NodeNumber IdMap::find_integer(int64_t id) const {
  if (ids_.is_text()) return find_text(std::to_string(id));
  if (!ids_.counts_up()) return slot_of(id) - 1;
  const uint64_t index = static_cast<uint64_t>(id) - static_cast<uint64_t>(ids_.integer(0));
  return std::cmp_less(index, size()) ? index : kNoNode;
}

NodeNumber IdMap::find_text(std::string_view id) const {
  if (const NodeNumber node = find_form(id); node != kNoNode) return node;
  const auto number = whole_number(id);
  if (!number) return kNoNode;
  if (!ids_.is_text()) return find_integer(*number);
  const std::string plain = std::to_string(*number);
  const NodeNumber node = find_form(plain);
  return node != kNoNode ? node : find_form(plain + ".0");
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

bool IdMap::are_whole_numbers() const {
  for (int64_t i = 0; ids_.is_text() && i < size(); ++i) {
    if (!whole_number(ids_.text(i))) return false;
  }
  return true;
}

std::optional<IdMap> IdMap::without_points() const {
  if (!ids_.is_text()) return std::nullopt;
  IdMap integers(*workspace_);
  bool has_point = false;
  for (int64_t i = 0; i < size(); ++i) {
    const auto number = whole_number(ids_.text(i));
    if (!number) return std::nullopt;
    has_point |= !plain_integer(ids_.text(i));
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
