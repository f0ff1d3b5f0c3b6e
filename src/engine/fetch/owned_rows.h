#pragma once

#include <filesystem>
#include <vector>

#include "engine/fetch/row_exchange.h"
#include "formats/files/mapping.h"

namespace squall {

/// A row of floats, zero at first, for each node that this rank owns.
class OwnedRows {
 public:
  /// `widths` gives the width of each node type's rows; a type whose width is zero has none. With a
  /// `spill_folder`, the kernel may move the rows there when memory runs short.
  OwnedRows(const Graph& graph, std::vector<int64_t> widths,
            const std::filesystem::path& spill_folder = {});

  const std::vector<int64_t>& widths() const { return widths_; }

  /// All of one type's rows, in the order of `Graph::owned_node`.
  Matrix of(int type) const;
  /// `places_of` gives each node's row number in `of(type)`, and `read` gives the rows themselves.
  /// Both accept only nodes that this rank owns.
  Buffer<int64_t> places_of(int type, std::span<const GlobalId> nodes) const;
  RowView read(int type, std::span<const GlobalId> nodes) const;

  /// Collective. Makes a route to the owners of the `nodes` and `bags`, leaving out the types that
  /// have no rows.
  Route route_to(Group& group, const NodeSet& nodes, std::span<const Bags> bags = {}) const;

  /// Collective. Returns, by node type, the rows that the route asks for. A type without rows gives
  /// an empty view.
  std::vector<RowView> pull(Group& group, const Route& route) const;
  std::vector<RowView> fetch(Group& group, const NodeSet& nodes,
                             std::span<const Bags> bags = {}) const {
    return pull(group, route_to(group, nodes, bags));
  }

  void copy_from(const OwnedRows& other) const;

 private:
  const Graph* graph_;
  std::vector<int64_t> widths_;
  std::vector<Mapping> memory_;
};

}  // namespace squall
