#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace squall {

enum class Split : uint8_t { kTrain, kValidation, kTest };

/// A node or an edge of this host, with its number in an ItemSet.
struct Item {
  int64_t ordinal;
  Graph::Place place;
};

/// A numbered set of one type's nodes or one relation's edges. The numbers, called ordinals, follow
/// the input's order, so they do not depend on the partitioning.
class ItemSet {
 public:
  /// A split that the graph lacks is empty.
  static ItemSet node_split(const Graph& graph, int type, std::string_view split);
  static ItemSet edge_split(const Graph& graph, int relation, std::string_view split);
  static ItemSet all_nodes(const Graph& graph, int type);
  static ItemSet all_edges(const Graph& graph, int relation);

  int64_t count() const { return count_; }

  /// The items of this host whose ordinals lie in [begin, end).
  std::vector<Item> range(int64_t begin, int64_t end) const;
  /// The items of this host that have one of these ordinals.
  std::vector<Item> at(std::span<const int64_t> ordinals) const;

 private:
  /// One partition's items, indexed by rising ordinal.
  struct Part {
    IdArray ordinals;
    /// Unset where `ordinals` has an entry for each row.
    std::optional<IdArray> rows;
    /// Where `ordinals` is not sorted: the order that sorts it.
    Buffer<int64_t> order;

    int64_t entry(int64_t index) const { return order.empty() ? index : order[index]; }
  };

  template <typename Parts>
  static ItemSet of_split(const Graph& graph, const ItemType& type, Parts Partition::* parts,
                          int index, std::string_view split);

  int64_t count_ = 0;
  std::vector<Part> parts_;
};

/// The nodes among `items` that this rank owns.
Buffer<GlobalId> owned_nodes(const Graph& graph, int type, std::span<const Item> items);

/// An edge has no owning rank, so a host's ranks take turns at its edges. This says whether the one
/// at `index` is this rank's.
inline bool is_my_turn(const Graph& graph, int64_t index) {
  return index % graph.layout().ranks_per_host == graph.layout().local_rank();
}

}  // namespace squall
