#include "engine/fetch/features.h"

namespace squall {

RowView read_features(const Graph& graph, int type, const std::vector<int>& columns,
                      std::span<const GlobalId> nodes) {
  const NodeType& info = graph.schema().node_types[type];
  const int64_t width = feature_width(info, columns);
  if (columns.size() == 1 && info.columns[columns[0]].dtype == DType::kFloat32) {
    RowView view{Buffer<const float*>(nodes.size()), width};
    std::ranges::transform(nodes, view.rows.begin(), [&](GlobalId node) {
      return reinterpret_cast<const float*>(graph.column_row(type, columns[0], node));
    });
    return view;
  }
  const Matrix joined = Matrix::allocate(std::ssize(nodes), width);
  float* out = joined.data;
  for (const GlobalId node : nodes) {
    const auto [partition, row] = graph.locate(type, node);
    read_floats(graph.partitions()[partition].nodes[type], columns, row, out);
    out += width;
  }
  return RowView::of(joined);
}

int64_t feature_width(const ItemType& type, const std::vector<int>& columns) {
  int64_t width = 0;
  for (const int column : columns) width += type.columns[column].width;
  return width;
}

void read_floats(const ItemPart& items, const std::vector<int>& columns, int64_t row, float* out) {
  for (const int column : columns) {
    const Array& stored = items.columns[column];
    to_floats(stored.dtype, stored.data + row * stored.row_bytes(), stored.width, out);
    out += stored.width;
  }
}

std::vector<RowView> fetch_features(const Graph& graph, Group& group, const FeatureColumns& columns,
                                    const NodeSet& nodes, std::span<const Bags> bags) {
  NodeSet featured = graph.no_nodes();
  std::vector<Bags> featured_bags(bags.size());
  for (size_t type = 0; type < nodes.size(); ++type) {
    if (columns[type].empty()) continue;
    featured[type] = nodes[type];
    if (!bags.empty()) featured_bags[type] = bags[type];
  }
  const Route route = make_route(graph, group, featured, mapped_holder(graph), featured_bags);
  return pull_rows(group, route, [&](int rank, int type, size_t first, size_t count) {
    return read_features(graph, type, columns[type],
                         std::span(route.asked[rank][type]).subspan(first, count));
  });
}

void prefault_graph(const Graph& graph, const FeatureColumns& columns) {
  std::vector<std::span<const std::byte>> ranges;
  for (const Partition& partition : graph.partitions()) {
    for (size_t type = 0; type < columns.size(); ++type) {
      for (const int column : columns[type]) {
        ranges.push_back(partition.nodes[type].columns[column].bytes());
      }
    }
    for (const EdgePart& edges : partition.edges) {
      ranges.push_back(std::as_bytes(edges.offsets));
      ranges.push_back(edges.sources.bytes());
    }
  }
  prefault(ranges);
}

}  // namespace squall
