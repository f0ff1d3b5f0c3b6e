// Finds nodes by the ids that their user knows them by.
#pragma once

#include <optional>
#include <string_view>

#include "graph/graph.h"

namespace squall {

/// The raw ids of the nodes that this rank owns, in the order of `Graph::owned_index`.
RawIds owned_raw_ids(const Graph& graph, int type);

/// Gives the place of an id in a list of distinct ones.
class RawIdIndex {
 public:
  explicit RawIdIndex(RawIds ids);

  /// An integer and the text that spells it are the same id.
  std::optional<int64_t> find(std::string_view id) const;
  std::optional<int64_t> find(int64_t id) const;
  std::optional<int64_t> find(const RawIds& ids, int64_t place) const {
    return ids.is_text ? find(ids.texts[place]) : find(ids.integers[place]);
  }
  const RawIds& ids() const { return ids_; }

 private:
  RawIds ids_;
  /// The places, by rising id.
  Buffer<int64_t> order_;
};

}  // namespace squall
