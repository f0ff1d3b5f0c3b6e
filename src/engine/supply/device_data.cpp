#include "engine/supply/device_data.h"

#include "base/log.h"

namespace squall {

DeviceData::DeviceData(const Device& device, Group& group, const Graph& graph,
                       const HiddenEdges& hidden, const FeatureColumns& edge_columns,
                       const Resident& resident, const OwnedRows& rows, int64_t resident_bytes)
    : graph_(graph),
      resident_(resident),
      rows_(rows),
      peers_(device, group),
      // The rest is left to libtorch's operators, to NCCL, and to what the allocator wastes.
      spare_bytes_(std::ranges::min(group.gather(
          "spare memory", std::vector{(device.share_bytes - resident_bytes) / 4 * 3}))) {
  for (const ResidentFeatures& features : resident.features)
    shards_.push_back(group.any("shards", features.sharded > 0));
  if (!resident.holds_edges) return;
  if (const auto obstacle = find_obstacle_to_sampling(graph, hidden, edge_columns)) {
    log_info("note: the CPU draws the samples, because {}", *obstacle);
    return;
  }
  edges_.emplace(device, graph, hidden, edge_columns);
}

}  // namespace squall
