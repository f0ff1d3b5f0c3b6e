#pragma once

#include "engine/supply/device_graph.h"
#include "engine/supply/supply.h"

namespace squall {

/// What all the programs of a rank share.
class DeviceData {
 public:
  /// Collective. Uploads the edges, if room is reserved for them. What resides takes
  /// `resident_bytes`, and `edge_columns` are the relations' input features. All must outlive it.
  DeviceData(const Device& device, Group& group, const Graph& graph, const HiddenEdges& hidden,
             const FeatureColumns& edge_columns, const Resident& resident, const OwnedRows& rows,
             int64_t resident_bytes);

  /// The device, if it holds the edges. A batch may still be too large for it to draw.
  Drawer best_drawer() const { return edges_ ? Drawer::kDevice : Drawer::kHost; }
  Sources sources(Drawer drawer) {
    return {graph_, resident_, shards_,
            rows_,  peers_,    drawer == Drawer::kDevice && edges_ ? &*edges_ : nullptr};
  }
  const Peers& peers() const { return peers_; }
  /// Whether batches that the host draws need `Batch::all_ranks`.
  bool has_shards() const { return std::ranges::count(shards_, true) > 0; }
  /// The memory that a program may take. It is the same on every rank.
  int64_t spare_bytes() const { return spare_bytes_; }

 private:
  const Graph& graph_;
  const Resident& resident_;
  const OwnedRows& rows_;
  Peers peers_;
  std::optional<DeviceGraph> edges_;
  std::vector<bool> shards_;
  int64_t spare_bytes_;
};

}  // namespace squall
