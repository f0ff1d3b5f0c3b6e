#include "engine/fetch/owned_rows.h"

namespace squall {

OwnedRows::OwnedRows(const Graph& graph, std::vector<int64_t> widths,
                     const std::filesystem::path& spill_folder)
    : graph_(&graph), widths_(std::move(widths)) {
  for (int type = 0; type < std::ssize(widths_); ++type) {
    const size_t bytes = graph.owned_count(type) * widths_[type] * sizeof(float);
    memory_.push_back(spill_folder.empty() ? Mapping::zeroed(bytes)
                                           : Mapping::spilled(spill_folder, bytes));
  }
}

Matrix OwnedRows::of(int type) const {
  return {reinterpret_cast<float*>(memory_[type].bytes().data()), graph_->owned_count(type),
          widths_[type]};
}

Route OwnedRows::route_to(Group& group, const NodeSet& nodes, std::span<const Bags> bags) const {
  NodeSet kept(nodes.size());
  std::vector<Bags> kept_bags(bags.size());
  Holder holder = Holder::kSelf;
  for (size_t type = 0; type < nodes.size(); ++type) {
    if (widths_[type] == 0) continue;
    kept[type] = nodes[type];
    if (!bags.empty()) kept_bags[type] = bags[type];
    holder = Holder::kOwner;
  }
  return make_route(*graph_, group, kept, holder, kept_bags);
}

Buffer<int64_t> OwnedRows::places_of(int type, std::span<const GlobalId> nodes) const {
  Buffer<int64_t> places(nodes.size());
  std::ranges::transform(nodes, places.begin(),
                         [&](GlobalId node) { return graph_->owned_index(type, node); });
  return places;
}

RowView OwnedRows::read(int type, std::span<const GlobalId> nodes) const {
  const Matrix table = of(type);
  RowView view{Buffer<const float*>(nodes.size()), table.width};
  std::ranges::transform(nodes, view.rows.begin(),
                         [&](GlobalId node) { return table.row(graph_->owned_index(type, node)); });
  return view;
}

std::vector<RowView> OwnedRows::pull(Group& group, const Route& route) const {
  return pull_rows(group, route, [&](int rank, int type, size_t first, size_t count) {
    return read(type, std::span(route.asked[rank][type]).subspan(first, count));
  });
}

void OwnedRows::copy_from(const OwnedRows& other) const {
  for (int type = 0; type < std::ssize(widths_); ++type) {
    std::ranges::copy(other.of(type).values(), of(type).data);
  }
}

}  // namespace squall
