#include "construct/read_graph.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "construct/features.h"
#include "construct/labels.h"
#include "construct/scan.h"
#include "construct/splits.h"

namespace squall {
namespace {

using Tables = std::vector<const TableSpec*>;

/// The tables of each type, led by one that has id columns.
std::map<std::string, Tables> group_by_type(const std::vector<TableSpec>& specs) {
  std::map<std::string, Tables> groups;
  for (const TableSpec& spec : specs) groups[join(spec.type, ",")].push_back(&spec);
  for (auto& [name, tables] : groups) {
    std::ranges::stable_partition(tables, [](auto* table) { return !table->id_columns.empty(); });
    if (tables.front()->id_columns.empty()) {
      reject("{}: no table of {} has {}", tables.front()->where, quote(name),
             tables.front()->type.size() == 1 ? "node_id_col" : "source_id_col and dest_id_col");
    }
  }
  return groups;
}

/// Runs `stages`, and the table's features and labels, over its batches.
void read_columns(const TableSpec& table, std::vector<Stage> stages, const ReadOptions& options,
                  ItemTable& items) {
  std::vector<FeatureBuilder> features;
  std::vector<ColumnData> columns;
  for (const FeatureSpec& spec : table.features) {
    features.emplace_back(spec, !options.no_feature_validate);
  }
  for (const LabelSpec& spec : table.labels) {
    if (!spec.column.empty()) columns.push_back(empty_label_column(spec));
  }
  std::vector<Stage> fitting;
  for (FeatureBuilder& feature : features) {
    const auto& names = feature.spec().columns;
    if (feature.needs_fitting())
      fitting.push_back({names, [&](auto cells) { feature.fit(cells); }});
    stages.push_back({names, [&](auto cells) { feature.add(cells); }});
  }
  for (ColumnData& labels : columns) {
    stages.push_back({{labels.info.name}, [&](auto cells) { add_labels(cells[0], labels); }});
  }
  scan(table.files, fitting);
  scan(table.files, stages);

  for (FeatureBuilder& feature : features) columns.push_back(feature.finish());
  for (ColumnData& column : columns) {
    for (const ColumnData& other : items.columns) {
      if (other.info.name != column.info.name) continue;
      reject("{}: {} already has a feature or label {}. Give the feature another feature_name.",
             table.where, quote(items.name), quote(column.info.name));
    }
    items.columns.push_back(std::move(column));
  }
}

void check_row_counts(const TableSpec& table, const ItemTable& items, int64_t count) {
  for (const ColumnData& column : items.columns) {
    if (column.rows() == count) continue;
    reject("{}: {} has {} rows, and {} has {}. Tables of one type must line up row by row.",
           table.where, quote(column.info.name), column.rows(), quote(items.name), count);
  }
}

using ListedSplits = std::function<std::vector<SplitData>(const LabelSpec&, const CustomSplit&)>;

void add_splits(const TableSpec& table, int64_t count, int64_t seed, const ListedSplits& listed,
                ItemTable& items) {
  for (const LabelSpec& spec : table.labels) {
    const auto found = std::ranges::find(items.columns, spec.column,
                                         [](const ColumnData& column) { return column.info.name; });
    ColumnData* labels = found == items.columns.end() ? nullptr : &*found;
    const Key key = Key(seed).with("split").with(items.name).with(spec.split_names[0]);
    std::vector<SplitData> splits =
        spec.custom ? listed(spec, *spec.custom) : random_splits(spec, count, labels, key);
    if (labels != nullptr) find_class_range(*labels, splits);
    for (SplitData& split : splits) {
      if (find_named(items.splits, split.name)) {
        reject("{}: {} already has a split {}. Give each set of labels its own mask_field_names.",
               table.where, quote(items.name), quote(split.name));
      }
      for (int64_t row = 0; labels != nullptr && row < count; ++row) {
        if (!split.members[row] || has_label(*labels, row)) continue;
        reject("{}: row {} is listed in {}, but its {} is empty", table.where, row + 1,
               quote(split.name), quote(spec.column));
      }
      items.splits.push_back(std::move(split));
    }
  }
}

[[noreturn]] void reject_other_order(const Cells& cells, int64_t row) {
  cells.reject_row(row,
                   "the id differs from the one in this row of the type's first table. Tables "
                   "of one type must line up row by row.");
}

NodeTable read_nodes(const std::string& name, const Tables& tables, const ReadOptions& options) {
  NodeTable nodes{{name, name}};
  for (const TableSpec* table : tables) {
    int64_t next = 0;
    const auto take_ids = [&](std::span<const Cells> cells) {
      const RawIds ids = read_ids(cells[0]);
      if (table != tables.front()) {
        const Buffer<int64_t> rows = nodes.ids.find(ids);
        for (int64_t row = 0; row < ids.size(); ++row) {
          if (rows[row] != next++) reject_other_order(cells[0], row);
        }
      } else if (const auto row = nodes.ids.add(ids)) {
        cells[0].reject_row(*row, fmt::format("the id {} has come before. Each node needs its own.",
                                              quote(ids.spell(*row))));
      }
    };
    std::vector<Stage> stages;
    if (!table->id_columns.empty()) stages.push_back({table->id_columns, take_ids});
    read_columns(*table, stages, options, nodes);
    check_row_counts(*table, nodes, nodes.ids.size());
    const auto listed = [&](const auto& spec, const auto& custom) {
      return listed_node_splits(spec, custom, nodes);
    };
    add_splits(*table, nodes.ids.size(), options.seed, listed, nodes);
  }
  return nodes;
}

/// A type that has no table gets the ids that its edges mention.
NodeTable nodes_from_edges(const std::string& name, const std::vector<TableSpec>& edges) {
  IdMap ids;
  for (const TableSpec& table : edges) {
    std::vector<Stage> stages;
    for (size_t end = 0; end < table.id_columns.size(); ++end) {
      if (table.type[2 * end] != name) continue;
      stages.push_back({{table.id_columns[end]},
                        [&](auto cells) { ids.add(read_ids(cells[0], /*allow_point=*/true)); }});
    }
    scan(table.files, stages);
  }
  log_info("note: {} has no table of nodes, so it gets the {} ids that its edges mention",
           quote(name), ids.size());
  return {{name, name}, ids.sorted()};
}

/// Appends a column of edge ends to `ends`, or compares it with them from `next` on.
Stage end_stage(const std::string& column, const NodeTable& nodes, Buffer<int64_t>& ends,
                bool compare, const ReadOptions& options) {
  const auto take = [&, compare, next = size_t{0}](std::span<const Cells> cells) mutable {
    const RawIds ids = read_ids(cells[0]);
    const Buffer<int64_t> found = nodes.ids.find(ids);
    for (int64_t row = 0; row < ids.size(); ++row) {
      if (found[row] == IdMap::kAbsent && !options.skip_nonexist_edges) {
        cells[0].reject_row(row, fmt::format("there is no {} node {}. Add it, or pass "
                                             "--skip-nonexist-edges.",
                                             quote(nodes.name), quote(ids.spell(row))));
      }
      const size_t edge = next++;
      if (compare && (edge >= ends.size() || ends[edge] != found[row])) {
        reject_other_order(cells[0], row);
      }
    }
    if (!compare) ends.insert(ends.end(), found.begin(), found.end());
  };
  return {{column}, take};
}

void drop_unknown_ends(EdgeTable& edges) {
  int64_t kept = 0;
  for (int64_t edge = 0; edge < edges.size(); ++edge) {
    if (edges.sources[edge] == IdMap::kAbsent || edges.dests[edge] == IdMap::kAbsent) continue;
    if (kept != edge) {
      edges.sources[kept] = edges.sources[edge];
      edges.dests[kept] = edges.dests[edge];
      for (ColumnData& column : edges.columns) {
        std::ranges::copy(column.row(edge), &column.bytes[kept * column.row_bytes()]);
      }
    }
    ++kept;
  }
  if (kept == edges.size()) return;
  log_warning("skipped {} of the {} edges of {}: an end is not among the nodes",
              edges.size() - kept, edges.size(), quote(edges.name));
  edges.sources.resize(kept);
  edges.dests.resize(kept);
  for (ColumnData& column : edges.columns) column.bytes.resize(kept * column.row_bytes());
}

EdgeTable read_edges(const std::string& name, const Tables& tables,
                     const std::vector<NodeTable>& nodes, const ReadOptions& options) {
  const std::vector<std::string>& type = tables.front()->type;
  EdgeTable edges{
      {name, name}, find_named(nodes, type[0]).value_or(0), find_named(nodes, type[2]).value_or(0)};
  for (const TableSpec* table : tables) {
    const bool compare = table != tables.front();
    std::vector<Stage> stages;
    if (!table->id_columns.empty()) {
      stages = {
          end_stage(table->id_columns[0], nodes[edges.source_type], edges.sources, compare,
                    options),
          end_stage(table->id_columns[1], nodes[edges.dest_type], edges.dests, compare, options)};
    }
    read_columns(*table, stages, options, edges);
    check_row_counts(*table, edges, edges.size());
  }
  drop_unknown_ends(edges);
  edges.input_count = edges.size();
  const auto listed = [&](const auto& spec, const auto& custom) {
    return listed_edge_splits(spec, custom, edges, nodes, options.skip_nonexist_edges);
  };
  for (const TableSpec* table : tables)
    add_splits(*table, edges.size(), options.seed, listed, edges);
  return edges;
}

}  // namespace

WholeGraph read_graph(const GraphSpec& spec, const ReadOptions& options) {
  std::map<std::string, Tables> node_tables = group_by_type(spec.nodes);
  const std::map<std::string, Tables> edge_tables = group_by_type(spec.edges);
  std::vector<std::string> linked;
  for (const TableSpec& table : spec.edges)
    linked.insert(linked.end(), {table.type[0], table.type[2]});
  for (const auto& [name, tables] : node_tables) {
    if (std::ranges::count(linked, name) > 0) continue;
    const auto nearest = nearest_name(name, linked);
    log_warning("no relation has the node type {}{}", quote(name),
                nearest ? ". Is " + quote(*nearest) + " meant to be the same?" : "");
  }
  for (const std::string& name : linked) node_tables.try_emplace(name);
  WholeGraph graph;
  for (const auto& [name, tables] : node_tables) {
    graph.nodes.push_back(tables.empty() ? nodes_from_edges(name, spec.edges)
                                         : read_nodes(name, tables, options));
    log_info("Read {} {} nodes", graph.nodes.back().ids.size(), quote(name));
  }
  for (const auto& [name, tables] : edge_tables) {
    graph.edges.push_back(read_edges(name, tables, graph.nodes, options));
    log_info("Read {} {} edges", graph.edges.back().size(), quote(name));
  }
  return graph;
}

}  // namespace squall
