#include "engine/fetch/own_ids.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace squall {
namespace {

std::optional<int64_t> search(const Buffer<int64_t>& order, const auto& id, const auto& id_at) {
  const auto found = std::ranges::lower_bound(order, id, {}, id_at);
  return found != order.end() && id_at(*found) == id ? std::optional(*found) : std::nullopt;
}

}  // namespace

RawIds owned_raw_ids(const Graph& graph, int type) {
  Buffer<GlobalId> nodes(graph.owned_count(type));
  for (int64_t i = 0; i < std::ssize(nodes); ++i) nodes[i] = graph.owned_node(type, i);
  return graph.raw_ids(type, nodes);
}

RawIdIndex::RawIdIndex(RawIds ids) : ids_(std::move(ids)), order_(ids_.size()) {
  std::iota(order_.begin(), order_.end(), 0);
  if (ids_.is_text) {
    std::ranges::sort(order_, {}, [&](int64_t place) { return ids_.texts[place]; });
  } else {
    std::ranges::sort(order_, {}, [&](int64_t place) { return ids_.integers[place]; });
  }
}

std::optional<int64_t> RawIdIndex::find(std::string_view id) const {
  if (ids_.is_text) return search(order_, id, [&](int64_t place) { return ids_.texts[place]; });
  const std::optional<int64_t> number = whole_number(id);
  return number ? search(order_, *number, [&](int64_t place) { return ids_.integers[place]; })
                : std::nullopt;
}

std::optional<int64_t> RawIdIndex::find(int64_t id) const {
  if (ids_.is_text) return find(std::string_view(std::to_string(id)));
  return search(order_, id, [&](int64_t place) { return ids_.integers[place]; });
}

}  // namespace squall
