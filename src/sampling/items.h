#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace squall {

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

  /// Where the item is stored, if that is on this host.
  std::optional<Graph::Place> find(int64_t ordinal) const;

 private:
  struct Part {
    IdArray ordinals;
    /// Either the stored rows, or none if the item at index i has row i, or `sorted_rows`.
    std::optional<IdArray> rows;
    /// For edges, whose ordinals are not stored in order: the rows by rising ordinal.
    Buffer<int64_t> sorted_rows;
  };

  int64_t count_ = 0;
  std::vector<Part> parts_;
};

}  // namespace squall
