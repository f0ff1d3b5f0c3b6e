// Reads the tables that a description names into a whole graph. All node types are read first, each
// into a map from raw ids to original ids, so that the ends of edges can be translated as they
// stream past. A type's first table defines its items and their order. A further table of nodes is
// joined to it by id, and any other must line up with it row by row. A node type without a table
// gets the ids that its edges mention, in sorted order.
#include "construct/read/read_graph.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "construct/columns/missing_values.h"
#include "construct/columns/spelling.h"
#include "construct/read/join_rows.h"
#include "construct/read/listed_splits.h"
#include "construct/read/node_ids.h"
#include "formats/tables/reader.h"

namespace squall {
namespace {

using Tables = std::vector<const TableSpec*>;

/// Groups the tables by type. The first table in each group is one that has id columns.
std::map<std::string, Tables> group_by_type(const std::vector<TableSpec>& specs) {
  std::map<std::string, Tables> groups;
  for (const TableSpec& spec : specs) groups[spec.name()].push_back(&spec);
  for (auto& [name, tables] : groups) {
    std::ranges::stable_partition(tables, [](auto* table) { return !table->id_columns.empty(); });
    if (tables.front()->id_columns.empty()) {
      reject("{}: no table of {} has {}", tables.front()->where, quote(name),
             tables.front()->type.size() == 1 ? "node_id_col" : "source_id_col and dest_id_col");
    }
  }
  return groups;
}

[[noreturn]] void reject_other_order(const Cells& cells, int64_t row) {
  cells.reject_row(
      row,
      "the id differs from the one in this row of the type's first table. Tables "
      "of one type must line up row by row. To add rows, list all their files in one table.");
}

[[noreturn]] void reject_further_id(const Cells& cells, int64_t row, std::string_view id,
                                    bool is_repeated) {
  if (is_repeated) cells.reject_row(row, fmt::format("the id {} has come before", quote(id)));
  cells.reject_row(row, fmt::format("the id {} is not in the type's first table, which defines its "
                                    "nodes. To add nodes, list all their files in one table.",
                                    quote(id)));
}

/// Returns a node for each row, with `kNoNode` in the empty ones.
Buffer<NodeNumber> spread(Buffer<NodeNumber> found, std::span<const int64_t> empty_rows) {
  if (empty_rows.empty()) return found;
  Buffer<NodeNumber> all(found.size() + empty_rows.size(), 0);
  for (const int64_t row : empty_rows) all[row] = kNoNode;
  auto next = found.begin();
  for (NodeNumber& node : all) {
    if (node != kNoNode) node = *next++;
  }
  return all;
}

[[noreturn]] void reject_unknown_ends(const Cells& cells, const SparseIds& read,
                                      std::span<const NodeNumber> found, const std::string& type) {
  const int64_t row = std::ranges::find(found, kNoNode) - found.begin();
  const auto gap = std::ranges::lower_bound(read.empty_rows, row);
  const bool is_empty = gap != read.empty_rows.end() && *gap == row;
  const std::string id = is_empty ? "" : read.ids.spell(row - (gap - read.empty_rows.begin()));
  const std::string count = count_in_batch(cells, std::ranges::count(found, kNoNode));
  if (!means_empty(id)) {
    cells.reject_row(row,
                     fmt::format("there is no {} node {} (an unknown end in {}). Add it, or pass "
                                 "--skip-nonexist-edges.",
                                 quote(type), quote(id), count));
  }
  cells.reject_row(
      row,
      fmt::format("the id is {} (an unknown end in {}). Pass --skip-nonexist-edges to leave such "
                  "edges out.{}",
                  is_empty ? "empty" : quote(id) + ", which means a missing one", count,
                  is_empty ? "" : " If it is an id, list it in a table of nodes."));
}

/// A table without ids must have `rows` rows, which decides whether its blank ones count.
TableSpec with_rows(TableSpec table, int64_t rows) {
  if (table.id_columns.empty()) table.files = lined_up(table.files, table.columns(), rows);
  return table;
}

class GraphReader {
 public:
  GraphReader(Workspace& workspace, const ReadOptions& options)
      : workspace_(workspace), options_(options) {}

  void read_nodes(const std::string& name, const Tables& tables) {
    NodeTable& nodes = graph_.nodes.emplace_back(ItemTable{name, name}, IdList(workspace_));
    IdMap& ids = ids_.emplace_back(workspace_);
    for (const TableSpec* table : tables) {
      table == tables.front() ? read_first_nodes(*table) : read_more_nodes(*table);
      check_row_counts(*table, nodes, ids.size());
    }
    const auto listed = [&](const auto& names, const auto& custom) {
      return listed_node_splits(workspace_, names, custom, name, ids);
    };
    add_splits(workspace_, tables, ids.size(), options_.seed, listed, nodes, nullptr);
    log_info("Read {} {} nodes", ids.size(), quote(name));
  }

  /// A type that has no table gets the ids that its edges mention.
  void find_nodes(const std::string& name, const std::vector<TableSpec>& edges) {
    graph_.nodes.emplace_back(ItemTable{name, name}, IdList(workspace_));
    const IdMap& ids = ids_.emplace_back(mentioned_ids(workspace_, name, edges));
    log_info("note: {} has no table of nodes, so it gets the {} ids that its edges mention",
             quote(name), ids.size());
  }

  /// Call it once all node types have been read.
  void check_unlinked(const GraphSpec& spec) const {
    std::map<std::string, const IdMap*> ids;
    for (size_t type = 0; type < ids_.size(); ++type) ids[graph_.nodes[type].name] = &ids_[type];
    check_unlinked_types(spec, ids);
  }

  void read_edges(const std::string& name, const Tables& tables) {
    const std::vector<std::string>& type = tables.front()->type;
    EdgeTable& edges = graph_.edges.emplace_back(ItemTable{name, name},
                                                 find_named(graph_.nodes, type[0]).value_or(0),
                                                 find_named(graph_.nodes, type[2]).value_or(0));
    for (const TableSpec* table : tables) {
      table == tables.front() ? read_first_edges(*table) : read_more_edges(*table);
      check_row_counts(*table, edges, edges.stored());
    }
    if (options_.skip_nonexist_edges) drop_unknown_ends(edges);
    const auto listed = [&](const auto& names, const auto& custom) {
      return listed_edge_splits(workspace_, names, custom, edges,
                                {ids_[edges.source_type], ids_[edges.dest_type]},
                                options_.skip_nonexist_edges);
    };
    add_splits(workspace_, tables, edges.stored(), options_.seed, listed, edges, &edges);
    log_info("Read {} {} edges", edges.stored(), quote(name));
  }

  WholeGraph finish() {
    for (size_t type = 0; type < ids_.size(); ++type)
      graph_.nodes[type].ids = ids_[type].take_ids();
    rename_if_homogeneous(graph_);
    return std::move(graph_);
  }

 private:
  void read_first_nodes(const TableSpec& table) {
    IdMap& known = ids_.back();
    TotalsWatch totals;
    const auto take_ids = [&](std::span<const Cells> cells) {
      const SparseIds read{read_ids(cells[0])};
      totals.see(cells[0], read, known);
      if (const auto row = known.add_by_meaning(read.ids)) {
        const std::string id = read.ids.spell(*row);
        const bool differs = known.ids().spell(known.find(read.ids)[*row]) != id;
        cells[0].reject_row(
            *row, fmt::format("the id {} has come before{}. Each node needs its own.", quote(id),
                              differs ? ", in another Unicode form or spelling" : ""));
      }
    };
    read_columns(workspace_, table, {{table.id_columns, take_ids}}, options_, nullptr,
                 graph_.nodes.back());
    totals.end_file();
    const TableFile& file = table.files.front();
    if (file.format == TableFormat::kParquet ||
        std::ranges::count(file.text_columns, table.id_columns.front()) > 0) {
      return;
    }
    auto integers = known.without_points();
    if (!integers) return;
    if (integers->size() < known.size()) {
      reject("{}: {} ids come twice, as in 7 and 7.0. Each node needs its own.", table.where,
             known.size() - integers->size());
    }
    known = std::move(*integers);
  }

  void read_more_nodes(const TableSpec& table) {
    if (!table.id_columns.empty()) return join_nodes(table);
    read_columns(workspace_, with_rows(table, ids_.back().size()), {}, options_, nullptr,
                 graph_.nodes.back());
  }

  void join_nodes(const TableSpec& table) {
    NodeTable& nodes = graph_.nodes.back();
    const IdMap& known = ids_.back();
    const BigArray<bool> seen(workspace_, known.size());
    Spool order(workspace_);
    int64_t rows = 0;
    bool in_order = true;
    const auto take_ids = [&](std::span<const Cells> cells) {
      const RawIds ids = read_ids(cells[0]);
      const Buffer<NodeNumber> found = known.find(ids);
      for (int64_t row = 0; row < ids.size(); ++row) {
        if (found[row] == kNoNode || std::exchange(seen[found[row]], true)) {
          reject_further_id(cells[0], row, ids.spell(row), found[row] != kNoNode);
        }
        in_order &= found[row] == rows++;
      }
      order.append_all(found);
    };
    std::set<std::pair<std::string, ColumnRole>> earlier;
    for (const ColumnData& old : nodes.columns) earlier.emplace(old.info.name, old.info.role);
    const size_t earlier_splits = nodes.splits.size();
    read_columns(workspace_, table, {{table.id_columns, take_ids}}, options_, nullptr, nodes);
    if (in_order && rows == known.size()) return;
    if (rows < known.size() && !table.features.empty()) {
      reject("{}: it has no row for {} of the {} nodes, such as {}. A feature needs one for each.",
             table.where, known.size() - rows, quote(nodes.name),
             quote(known.ids().spell(std::ranges::find(seen, false) - seen.begin())));
    }
    const RowJoin join(workspace_, order, known.size());
    for (ColumnData& column : nodes.columns) {
      if (!earlier.contains({column.info.name, column.info.role})) join.arrange(column);
    }
    for (SplitData& split : std::span(nodes.splits).subspan(earlier_splits)) join.arrange(split);
  }

  Buffer<NodeNumber> find_ends(const Cells& cells, int type, const MissingValues& missing) const {
    SparseIds read = read_sparse_ids(cells);
    if (missing.are_declared()) {
      read = without(read, [&](std::string_view id) { return missing.declares(id); });
    }
    Buffer<NodeNumber> found = spread(ids_[type].find(read.ids), read.empty_rows);
    if (!options_.skip_nonexist_edges && std::ranges::find(found, kNoNode) != found.end()) {
      reject_unknown_ends(cells, read, found, graph_.nodes[type].name);
    }
    return found;
  }

  Buffer<Ends> find_ends(const TableSpec& table, std::span<const Cells> cells) const {
    const MissingValues missing(table.missing_values);
    const EdgeTable& edges = graph_.edges.back();
    const Buffer<NodeNumber> sources = find_ends(cells[0], edges.source_type, missing);
    const Buffer<NodeNumber> dests = find_ends(cells[1], edges.dest_type, missing);
    Buffer<Ends> ends(sources.size());
    for (size_t row = 0; row < ends.size(); ++row) ends[row] = {sources[row], dests[row]};
    return ends;
  }

  void read_first_edges(const TableSpec& table) {
    EdgeTable& edges = graph_.edges.back();
    const auto ends = std::make_shared<Spool>(workspace_);
    const auto take = [&](std::span<const Cells> cells) {
      ends->append_all(find_ends(table, cells));
    };
    read_columns(workspace_, table, {{table.id_columns, take}}, options_, &ids_[edges.dest_type],
                 edges);
    edges.ends = ends;
  }

  void read_more_edges(const TableSpec& table) {
    EdgeTable& edges = graph_.edges.back();
    SpoolReader first(*edges.ends);
    int64_t left = edges.stored();
    const auto compare = [&](std::span<const Cells> cells) {
      const Buffer<Ends> ends = find_ends(table, cells);
      for (int64_t row = 0; row < std::ssize(ends); ++row) {
        if (left-- == 0 || first.take<Ends>() != ends[row]) reject_other_order(cells[0], row);
      }
    };
    std::vector<Stage> stages;
    if (!table.id_columns.empty()) stages.push_back({table.id_columns, compare});
    read_columns(workspace_, with_rows(table, edges.stored()), stages, options_,
                 &ids_[edges.dest_type], edges);
  }

  void drop_unknown_ends(EdgeTable& edges) {
    SplitWriter known(workspace_, "");
    edges.for_edges([&](std::span<const Ends> batch) {
      for (const auto [source, dest] : batch) known.put(source != kNoNode && dest != kNoNode);
    });
    const SplitData kept = known.finish();
    if (kept.count == edges.stored()) return;
    log_warning(
        "as asked, skipped {} of the {} edges of {}: an end is missing, or is not among the nodes",
        edges.stored() - kept.count, edges.stored(), quote(edges.name));
    record_table_rows(workspace_, edges);
    keep_edges(workspace_, kept.members, edges);
  }

  Workspace& workspace_;
  const ReadOptions& options_;
  WholeGraph graph_;
  /// By node type.
  std::vector<IdMap> ids_;
};

/// Estimates a table's number of rows and the bytes of its stored features, from its first batch.
std::pair<double, double> estimate_table(const TableSpec& table) {
  const std::vector<std::string> columns = table.columns();
  const TableBatch batch = columns.empty() ? TableBatch() : first_batch(table.files, columns);
  if (batch.cells.empty()) return {0, 0};
  double rows = 0;
  for (const TableFile& file : table.files) {
    rows += double(std::filesystem::file_size(file.path)) / std::max(1.0, batch.file_bytes) *
            double(batch.cells.front().size());
  }
  int64_t row_bytes = 0;
  for (const FeatureSpec& feature : table.features) {
    const MissingValues missing(feature.missing_values);
    int64_t width = std::max(feature.bucket_cnt, std::ssize(feature.mapping));
    for (const std::string& column : feature.columns) {
      if (feature.transform >= Transform::kBucket) break;
      const auto place = std::ranges::lower_bound(columns, column) - columns.begin();
      width += missing.numbers(batch.cells[place], feature.separator, 0).width;
    }
    row_bytes += std::min(width, feature.truncate_dim.value_or(width)) * size_of(feature.dtype);
  }
  // Later rows of text are often longer than the first ones, which makes the estimate too high. It
  // is scaled down so that a graph that would fit on the disk is not refused.
  constexpr double kCaution = 0.8;
  return {kCaution * rows, kCaution * rows * double(row_bytes)};
}

}  // namespace

GraphSize estimate_size(const GraphSpec& spec, bool add_reverse_edges) {
  GraphSize size;
  for (const auto* specs : {&spec.nodes, &spec.edges}) {
    for (const auto& [name, tables] : group_by_type(*specs)) {
      for (const TableSpec* table : tables) {
        const auto [rows, column_bytes] = estimate_table(*table);
        size.column_bytes += column_bytes;
        if (table != tables.front()) continue;
        if (specs == &spec.nodes) size.nodes += rows;
        if (specs == &spec.edges) size.add_relation(rows, rows);
        if (specs == &spec.edges && add_reverse_edges) size.add_relation(0, rows);
      }
    }
  }
  return size;
}

WholeGraph read_graph(Workspace& workspace, const GraphSpec& spec, const ReadOptions& options) {
  std::map<std::string, Tables> node_tables = group_by_type(spec.nodes);
  check_type_spellings(spec);
  double work = 0;
  for (const TableSpec& table : spec.nodes) work += reading_work(table);
  for (const TableSpec& table : spec.edges) {
    work += reading_work(table);
    node_tables.try_emplace(table.type[0]);
    node_tables.try_emplace(table.type[2]);
  }
  workspace.begin_step("Reading", work);
  GraphReader reader(workspace, options);
  for (const auto& [name, tables] : node_tables) {
    tables.empty() ? reader.find_nodes(name, spec.edges) : reader.read_nodes(name, tables);
  }
  reader.check_unlinked(spec);
  for (const auto& [name, tables] : group_by_type(spec.edges)) reader.read_edges(name, tables);
  return reader.finish();
}

}  // namespace squall
