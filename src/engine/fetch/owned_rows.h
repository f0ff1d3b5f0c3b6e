#pragma once

#include <filesystem>
#include <vector>

#include "formats/files/mapping.h"
#include "engine/fetch/row_exchange.h"

namespace squall {

/// A row of floats, zero at first, for each node that this rank owns.
class OwnedRows {
 public:
  /// `widths` are by type; zero leaves a type out. With a `spill_folder`, the kernel may move the
  /// rows there when memory runs short.
  OwnedRows(const Graph& graph, std::vector<int64_t> widths,
            const std::filesystem::path& spill_folder = {});

  const std::vector<int64_t>& widths() const { return widths_; }

  /// Rows are in the order of `Graph::owned_node`.
  Matrix of(int type) const;
  /// For nodes that this rank owns: their numbers among those, and their rows.
  Buffer<int64_t> places_of(int type, std::span<const GlobalId> nodes) const;
  RowView read(int type, std::span<const GlobalId> nodes) const;

  /// Collective. A route to the owners of those `nodes` whose types have rows.
  Route route_to(Group& group, const NodeSet& nodes, std::span<const Bags> bags = {}) const;

  /// Collective. Types without rows give nothing.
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
