#include "construct/importers/ogb_graph.h"

#include <cmath>

#include "base/log.h"
#include "base/text.h"
#include "construct/assemble/reshape.h"
#include "construct/assemble/splits.h"

namespace squall {
namespace {

enum class Missing : bool { kRefused, kAllowed };

ColumnData read_column(Workspace& workspace, std::string name, const NumberRows& rows,
                       int64_t count, Missing missing) {
  ColumnData column{{std::move(name)}, Spool(workspace)};
  Buffer<float> floats;
  rows.read([&](std::span<const double> values, int64_t width) {
    column.info.width = width;
    floats.assign(values.begin(), values.end());
    const int64_t bad =
        std::ranges::find_if(floats, [](float x) { return !std::isfinite(x); }) - floats.begin();
    if (missing == Missing::kRefused && bad < std::ssize(floats)) {
      reject("{}, row {}: {} is not a finite number", rows.place, column.rows() + bad / width + 1,
             values[bad]);
    }
    column.bytes.append_all(floats);
  });
  if (column.rows() != count)
    reject("{} has {} rows, for {} nodes", rows.place, column.rows(), count);
  return column;
}

std::vector<SplitData> read_splits(Workspace& workspace, const OgbFiles::Nodes& files) {
  if (files.splits.empty()) return {};
  const SplitNames names = usual_split_names();
  // Each node's split, counted from 1.
  const BigArray<uint8_t> split_of(workspace, files.count);
  for (size_t split = 0; split < files.splits.size(); ++split) {
    const NumberRows& rows = files.splits[split];
    rows.read([&](std::span<const double> nodes, int64_t /*width*/) {
      for (const double node : nodes) {
        const size_t earlier = std::exchange(split_of[to_index(node, files.count, rows.place)],
                                             static_cast<uint8_t>(split + 1));
        if (earlier != 0 && earlier != split + 1)
          reject("{}: node {} is also in {}", rows.place, node, names[earlier - 1]);
      }
    });
  }
  return make_splits(workspace, names, files.count,
                     [&](int64_t node) { return split_of[node] - 1; });
}

NodeTable read_nodes(Workspace& workspace, const std::string& name, const OgbFiles::Nodes& files) {
  NodeTable nodes{{name, name}, IdList::counting(workspace, files.count)};
  for (const auto& [column, rows] :
       {std::pair(kOgbFeatures, &files.features), std::pair(kOgbYears, &files.years)}) {
    if (*rows)
      nodes.columns.push_back(
          read_column(workspace, column, **rows, files.count, Missing::kRefused));
  }
  nodes.splits = read_splits(workspace, files);
  if (files.labels) {
    ColumnData& labels = nodes.columns.emplace_back(
        read_column(workspace, kOgbLabels, *files.labels, files.count, Missing::kAllowed));
    make_labels(workspace, labels, ColumnRole::kClassLabel, files.labels->place);
    if (const auto lacking = survey_labels(labels, nodes.splits)) {
      reject("{}: node {} has no label, and is in {}", files.labels->place, lacking->first,
             lacking->second);
    }
  }
  log_info("Read {} {} nodes", files.count, quote(name));
  return nodes;
}

EdgeTable read_edges(Workspace& workspace, const std::string& name, const OgbFiles::Edges& files,
                     const WholeGraph& graph) {
  const NumberRows& rows = files.rows;
  const auto [source_type, dest_type] = end_types(graph, name, rows.place);
  const int64_t sources = graph.nodes[source_type].ids.size(),
                dests = graph.nodes[dest_type].ids.size();
  SpoolWriter ends(workspace);
  rows.read([&](std::span<const double> values, int64_t width) {
    if (width != 2) reject("{} has {} numbers for each edge", rows.place, width);
    for (size_t i = 0; i < values.size(); i += 2) {
      ends.put(Ends{static_cast<NodeNumber>(to_index(values[i], sources, rows.place)),
                    static_cast<NodeNumber>(to_index(values[i + 1], dests, rows.place))});
    }
  });
  EdgeTable edges{{name, name}, source_type, dest_type, std::make_shared<Spool>(ends.finish())};
  if (edges.stored() != files.count)
    reject("{} has {} edges, and the data set says that there are {}", rows.place, edges.stored(),
           files.count);
  log_info("Read {} {} edges", edges.stored(), quote(name));
  return edges;
}

}  // namespace

GraphSize size_of_graph(const OgbFiles& files) {
  GraphSize size;
  for (const auto& [name, nodes] : files.nodes) {
    size.nodes += double(nodes.count);
    for (const auto* rows : {&nodes.features, &nodes.years, &nodes.labels}) {
      if (*rows) size.column_bytes += double(nodes.count) * double((*rows)->width) * sizeof(float);
    }
  }
  for (const auto& [name, edges] : files.edges)
    size.add_relation(double(edges.count), double(edges.count));
  return size;
}

WholeGraph read_ogb_graph(Workspace& workspace, const OgbFiles& files) {
  workspace.begin_step("Reading", files.work);
  WholeGraph graph;
  for (const auto& [name, nodes] : files.nodes) {
    require_type_name(name, "the data set");
    graph.nodes.push_back(read_nodes(workspace, name, nodes));
  }
  for (const auto& [name, edges] : files.edges)
    graph.edges.push_back(read_edges(workspace, name, edges, graph));
  return graph;
}

}  // namespace squall
