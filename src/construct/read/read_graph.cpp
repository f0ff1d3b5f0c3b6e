// Reads the tables that a description names into a whole graph. All node types are read first, each
// into a map from raw ids to original ids, so that the ends of edges can be translated as they
// stream past. A type's first table defines its items and their order, and any further table must
// line up with it row by row. A node type without a table gets the ids that its edges mention, in
// sorted order.
#include "construct/read/read_graph.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "construct/read/listed_splits.h"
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
  cells.reject_row(row,
                   "the id differs from the one in this row of the type's first table. Tables "
                   "of one type must line up row by row.");
}

/// A spreadsheet may end in a row of totals, which would pass for a node.
bool names_totals(std::string_view id) {
  std::string word = lower_case(id);
  if (word.ends_with(':')) word.pop_back();
  return word == "total" || word == "totals" || word == "grand total";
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
      const auto listed = [&](const auto& names, const auto& custom) {
        return listed_node_splits(workspace_, names, custom, name, ids);
      };
      add_splits(workspace_, *table, ids.size(), options_.seed, listed, nodes);
    }
    log_info("Read {} {} nodes", ids.size(), quote(name));
  }

  /// A type that has no table gets the ids that its edges mention.
  void find_nodes(const std::string& name, const std::vector<TableSpec>& edges) {
    IdMap ids(workspace_);
    for (const TableSpec& table : edges) {
      std::vector<Stage> stages;
      for (size_t end = 0; end < table.id_columns.size(); ++end) {
        if (table.type[2 * end] != name) continue;
        stages.push_back(
            {{table.id_columns[end]}, [&](auto cells) { ids.add(read_ids(cells[0])); }});
      }
      scan(workspace_, table.files, stages, 0);
    }
    if (auto integers = ids.without_points()) ids = std::move(*integers);
    log_info("note: {} has no table of nodes, so it gets the {} ids that its edges mention",
             quote(name), ids.size());
    graph_.nodes.emplace_back(ItemTable{name, name}, IdList(workspace_));
    ids_.push_back(ids.sorted());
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
    for (const TableSpec* table : tables) {
      add_splits(workspace_, *table, edges.stored(), options_.seed, listed, edges);
    }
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
    std::string totals;
    const auto take_ids = [&](std::span<const Cells> cells) {
      const RawIds ids = read_ids(cells[0]);
      if (const auto row = known.add(ids)) {
        cells[0].reject_row(*row, fmt::format("the id {} has come before. Each node needs its own.",
                                              quote(ids.spell(*row))));
      }
      const int64_t last = ids.size() - 1;
      const bool is_totals = cells[0].origin().untyped && names_totals(ids.spell(last));
      totals = is_totals ? cells[0].place(last) + ": " + quote(ids.spell(last)) : "";
    };
    read_columns(workspace_, table, {{table.id_columns, take_ids}}, options_, nullptr,
                 graph_.nodes.back());
    if (!totals.empty()) {
      reject("{} looks like a row of totals. Remove it, or move it up if it is a node.", totals);
    }
    if (table.files.front().format == TableFormat::kParquet) return;
    auto integers = known.without_points();
    if (integers && integers->size() == known.size()) known = std::move(*integers);
  }

  void read_more_nodes(const TableSpec& table) {
    int64_t next = 0;
    const auto compare = [&](std::span<const Cells> cells) {
      const Buffer<NodeNumber> found = ids_.back().find(read_ids(cells[0]));
      for (int64_t row = 0; row < cells[0].size(); ++row) {
        if (found[row] != next++) reject_other_order(cells[0], row);
      }
    };
    std::vector<Stage> stages;
    if (!table.id_columns.empty()) stages.push_back({table.id_columns, compare});
    read_columns(workspace_, table, stages, options_, nullptr, graph_.nodes.back());
  }

  Buffer<NodeNumber> find_ends(const Cells& cells, int type) const {
    const RawIds ids = read_ids(cells);
    Buffer<NodeNumber> found = ids_[type].find(ids);
    const int64_t row = std::ranges::find(found, kNoNode) - found.begin();
    if (row < ids.size() && !options_.skip_nonexist_edges) {
      cells.reject_row(row,
                       fmt::format("there is no {} node {}. Add it, or pass --skip-nonexist-edges.",
                                   quote(graph_.nodes[type].name), quote(ids.spell(row))));
    }
    return found;
  }

  Buffer<Ends> find_ends(std::span<const Cells> cells) const {
    const Buffer<NodeNumber> sources = find_ends(cells[0], graph_.edges.back().source_type);
    const Buffer<NodeNumber> dests = find_ends(cells[1], graph_.edges.back().dest_type);
    Buffer<Ends> ends(sources.size());
    for (size_t row = 0; row < ends.size(); ++row) ends[row] = {sources[row], dests[row]};
    return ends;
  }

  void read_first_edges(const TableSpec& table) {
    EdgeTable& edges = graph_.edges.back();
    const auto ends = std::make_shared<Spool>(workspace_);
    const auto take = [&](std::span<const Cells> cells) { ends->append_all(find_ends(cells)); };
    read_columns(workspace_, table, {{table.id_columns, take}}, options_, &ids_[edges.dest_type],
                 edges);
    edges.ends = ends;
  }

  void read_more_edges(const TableSpec& table) {
    EdgeTable& edges = graph_.edges.back();
    SpoolReader first(*edges.ends);
    int64_t left = edges.stored();
    const auto compare = [&](std::span<const Cells> cells) {
      const Buffer<Ends> ends = find_ends(cells);
      for (int64_t row = 0; row < std::ssize(ends); ++row) {
        if (left-- == 0 || first.take<Ends>() != ends[row]) reject_other_order(cells[0], row);
      }
    };
    std::vector<Stage> stages;
    if (!table.id_columns.empty()) stages.push_back({table.id_columns, compare});
    read_columns(workspace_, table, stages, options_, &ids_[edges.dest_type], edges);
  }

  void drop_unknown_ends(EdgeTable& edges) {
    SplitWriter known(workspace_, "");
    edges.for_edges([&](std::span<const Ends> batch) {
      for (const auto [source, dest] : batch) known.put(source != kNoNode && dest != kNoNode);
    });
    const SplitData kept = known.finish();
    if (kept.count == edges.stored()) return;
    log_warning("skipped {} of the {} edges of {}: an end is not among the nodes",
                edges.stored() - kept.count, edges.stored(), quote(edges.name));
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
    int64_t width = std::max(feature.bucket_cnt, std::ssize(feature.mapping));
    for (const std::string& column : feature.columns) {
      if (feature.transform >= Transform::kBucket) break;
      const auto place = std::ranges::find(columns, column) - columns.begin();
      width += batch.cells[place].numbers(feature.separator).width;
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
  std::vector<std::string> linked;
  double work = 0;
  for (const TableSpec& table : spec.nodes) work += reading_work(table);
  for (const TableSpec& table : spec.edges) {
    work += reading_work(table);
    linked.insert(linked.end(), {table.type[0], table.type[2]});
  }
  for (const auto& [name, tables] : node_tables) {
    if (std::ranges::count(linked, name) > 0) continue;
    const auto nearest = nearest_name(name, linked);
    log_warning("no relation has the node type {}{}", quote(name),
                nearest ? ". Is " + quote(*nearest) + " meant to be the same?" : "");
  }
  for (const std::string& name : linked) node_tables.try_emplace(name);
  workspace.begin_step("Reading", work);
  GraphReader reader(workspace, options);
  for (const auto& [name, tables] : node_tables) {
    tables.empty() ? reader.find_nodes(name, spec.edges) : reader.read_nodes(name, tables);
  }
  for (const auto& [name, tables] : group_by_type(spec.edges)) reader.read_edges(name, tables);
  return reader.finish();
}

}  // namespace squall
