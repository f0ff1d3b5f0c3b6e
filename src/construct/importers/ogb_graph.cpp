#include "construct/importers/ogb_graph.h"

#include <cmath>

#include "base/log.h"
#include "base/text.h"
#include "construct/assemble/reshape.h"
#include "construct/assemble/splits.h"
#include "construct/importers/ogb_files.h"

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

SplitData read_split(Workspace& workspace, const std::string& name, const NumberRows& rows,
                     int64_t count) {
  const BigArray<bool> members(workspace, count);
  rows.read([&](std::span<const double> nodes, int64_t /*width*/) {
    for (const double node : nodes) members[to_index(node, count, rows.place)] = true;
  });
  SplitWriter split(workspace, name);
  for (const bool member : members) split.put(member);
  return split.finish();
}

NodeTable read_nodes(Workspace& workspace, const std::string& name, const OgbFiles::Nodes& files) {
  NodeTable nodes{{name, name}, IdList::counting(workspace, files.count)};
  for (const auto& [column, rows] :
       {std::pair("feat", &files.features), std::pair("year", &files.years)}) {
    if (*rows)
      nodes.columns.push_back(
          read_column(workspace, column, **rows, files.count, Missing::kRefused));
  }
  for (size_t split = 0; split < files.splits.size(); ++split) {
    nodes.splits.push_back(
        read_split(workspace, usual_split_names()[split], files.splits[split], files.count));
  }
  if (files.labels) {
    ColumnData& labels = nodes.columns.emplace_back(
        read_column(workspace, "labels", *files.labels, files.count, Missing::kAllowed));
    make_labels(workspace, labels, ColumnRole::kClassLabel, files.labels->place);
    if (const auto lacking = survey_labels(labels, nodes.splits)) {
      reject("{}: node {} has no label, and is in {}", files.labels->place, lacking->first,
             lacking->second);
    }
  }
  log_info("Read {} {} nodes", files.count, quote(name));
  return nodes;
}

EdgeTable read_edges(Workspace& workspace, const std::string& name, const NumberRows& rows,
                     const WholeGraph& graph) {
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
  log_info("Read {} {} edges", edges.stored(), quote(name));
  return edges;
}

}  // namespace

WholeGraph read_ogb_graph(Workspace& workspace, const std::filesystem::path& folder) {
  const OgbFiles files = list_ogb_files(workspace, folder);
  workspace.begin_step("Reading", files.work);
  WholeGraph graph;
  for (const auto& [name, nodes] : files.nodes) {
    require_type_name(name, folder.string());
    graph.nodes.push_back(read_nodes(workspace, name, nodes));
  }
  for (const auto& [name, rows] : files.edges)
    graph.edges.push_back(read_edges(workspace, name, rows, graph));
  if (graph.edges.empty()) reject("{} has no edges", folder.string());
  return graph;
}

}  // namespace squall
