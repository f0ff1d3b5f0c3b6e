#include "construct/read/export_tables.h"

#include <deque>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "construct/assemble/load_graph.h"
#include "construct/assemble/reshape.h"
#include "construct/assemble/splits.h"
#include "construct/read/bucket_output.h"
#include "construct/texts/exported_lists.h"
#include "formats/files/json.h"
#include "formats/tables/writer.h"
#include "graph/graph_source.h"
#include "graph/type_file_name.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kBatchBytes = 4 << 20;

using Direction = EdgeTable::Direction;

/// Returns `name` with as many underscores appended as make it differ from every column and split.
std::string free_name(std::string name, const ItemTable& items) {
  while (items.column(name) != nullptr || items.split(name) != nullptr) name += '_';
  return name;
}

/// A column's name in the table. A feature gives way to a label or a split of its name.
std::string written_name(const ColumnInfo& info, const ItemTable& items) {
  const bool is_shared =
      &items.column(info.name)->info != &info || items.split(info.name) != nullptr;
  return is_shared && info.is_input() ? free_name(info.name, items) : info.name;
}

/// Reads a table's columns and splits in batches, as they are to be written.
class ColumnBatches {
 public:
  /// `dests` has the raw ids of the destination type, in which hard negatives are written.
  ColumnBatches(const ItemTable& items, const IdList& dests) : items_(items), dests_(dests) {
    for (const ColumnData& column : items.columns) {
      if (column.info.holds_lists()) listed_.emplace(&column, column);
    }
  }

  int64_t row_bytes() const {
    int64_t bytes = 32;
    for (const ColumnData& column : items_.columns)
      bytes += column.row_bytes() + 8 * column.info.lists.longest;
    return bytes;
  }

  /// Appends the columns and splits of `rows` rows to `batch`. They point into this object, and are
  /// valid until the next call.
  void read(int64_t first, int64_t rows, std::vector<OutputColumn>& batch) {
    bytes_.clear();
    texts_.clear();
    lists_.clear();
    for (const ColumnData& column : items_.columns) {
      const ColumnInfo& info = column.info;
      if (info.is_record()) continue;
      batch.push_back(
          {written_name(info, items_),
           info.holds_lists()
               ? listed_.at(&column).next(rows, lists_.emplace_back())
               : values(info, load(column.bytes, {info.dtype, rows, info.width}, first))});
    }
    for (const SplitData& split : items_.splits) {
      batch.push_back({split.name, TypedValues{load(split.members, {DType::kInt8, rows}, first)}});
    }
  }

 private:
  Array load(const Spool& spool, Array shape, int64_t first) {
    Buffer<std::byte>& bytes = bytes_.emplace_back(shape.rows * shape.row_bytes());
    spool.read_at(first * shape.row_bytes(), bytes);
    shape.data = bytes.data();
    return shape;
  }

  OutputColumn::Values values(const ColumnInfo& info, const Array& array) {
    if (info.role == ColumnRole::kHardNegatives) {
      IdLists& lists = lists_.emplace_back(IdLists{.ids = {dests_.is_text()}});
      for (int64_t row = 0; row < array.rows; ++row) {
        for (const int64_t id : array.as<int64_t>().subspan(row * info.width, info.width)) {
          if (id >= 0) dests_.copy_to(lists.ids, id);
        }
        lists.offsets.push_back(static_cast<int32_t>(lists.ids.size()));
      }
      return &lists;
    }
    if (!info.class_names.empty() && info.width == 1) {
      Texts& names = texts_.emplace_back();
      for (const size_t label : array.as<int32_t>()) {
        names.push_back(label < info.class_names.size() ? info.class_names[label] : "");
      }
      return &names;
    }
    TypedValues typed{array};
    for (int64_t row = 0; info.role != ColumnRole::kFeature && row < array.rows; ++row) {
      typed.empty.push_back(!has_label(info, array.bytes().subspan(row * array.row_bytes())));
    }
    return typed;
  }

  const ItemTable& items_;
  const IdList& dests_;
  std::deque<Buffer<std::byte>> bytes_;
  std::deque<Texts> texts_;
  std::deque<IdLists> lists_;
  std::map<const ColumnData*, ExportedLists> listed_;
};

void describe_columns(const ItemTable& items, TableFormat format, Json& entry) {
  for (const ColumnData& column : items.columns) {
    const ColumnInfo& info = column.info;
    const bool is_list = info.width > 1 || info.role == ColumnRole::kHardNegatives;
    Json json = Json::object();
    if (is_list && format == TableFormat::kCsv) json["separator"] = ";";
    if (info.is_input() || info.role == ColumnRole::kHardNegatives) {
      json["feature_col"] = written_name(info, items);
      if (json["feature_col"] != info.name) json["feature_name"] = info.name;
      if (!info.made_from.empty()) json["made_from"] = info.made_from;
      if (info.role == ColumnRole::kHardNegatives) {
        json["transform"] = {{"name", "edge_dst_hard_negative"}};
      } else if (info.holds_lists()) {
        json["transform"] = ExportedLists::transform(info, format);
      } else if (info.dtype == DType::kInt8 || !is_integer(info.dtype)) {
        json["out_dtype"] = name_of(info.dtype);
      }
      entry["features"].push_back(json);
    } else if (!info.is_record()) {
      json["label_col"] = info.name;
      json["task_type"] = info.role == ColumnRole::kClassLabel ? "classification" : "regression";
      json["split_pct"] = {0, 0, 0};
      if (!info.class_names.empty()) json["classes"] = info.class_names;
      entry["labels"].push_back(json);
    }
  }
  if (!items.splits.empty()) entry["masks"] = names_of(items.splits);
}

/// Returns the style in which `add_reverse_edges` would recreate exactly the graph's reverse edges,
/// if there is one. Those edges then need not be written.
std::optional<ReverseStyle> reverse_style(const WholeGraph& graph) {
  for (const ReverseStyle style : {ReverseStyle::kSuffix, ReverseStyle::kPrefix}) {
    const auto is_as_added = [&](const EdgeTable& edges) {
      if (edges.direction != Direction::kForward) return true;
      const auto reverse = find_named(graph.edges, reverse_name(edges.name, style));
      return reverse && graph.edges[*reverse].direction == Direction::kReversed;
    };
    if (std::ranges::all_of(graph.edges, is_as_added)) return style;
  }
  return std::nullopt;
}

class Exporter {
 public:
  Exporter(Workspace& workspace, const WholeGraph& graph, TableFormat format, StagedTables& staged)
      : workspace_(workspace), graph_(graph), format_(format), staged_(staged) {}

  Json write_nodes(const NodeTable& nodes) {
    const std::string id = id_name("id", nodes, {&nodes.ids});
    RawIds ids;
    const auto read_ids = [&](int64_t first, int64_t rows) {
      ids = {nodes.ids.is_text()};
      for (int64_t node = first; node < first + rows; ++node) nodes.ids.copy_to(ids, node);
      return std::vector{id_column(id, ids)};
    };
    return write_table("nodes/" + type_file_name(nodes.input_name), nodes, nodes.ids.size(),
                       nodes.ids, read_ids, {{"node_type", nodes.input_name}, {"node_id_col", id}});
  }

  Json write_edges(const EdgeTable& edges) {
    const IdList& source_ids = graph_.nodes[edges.source_type].ids;
    const IdList& dest_ids = graph_.nodes[edges.dest_type].ids;
    const std::string source = id_name("src", edges, {&source_ids, &dest_ids});
    const std::string dest = id_name("dst", edges, {&source_ids, &dest_ids});
    SpoolReader reader(*edges.ends);
    RawIds sources, dests;
    const auto read_ids = [&](int64_t /*first*/, int64_t rows) {
      sources = {source_ids.is_text()};
      dests = {dest_ids.is_text()};
      for (; rows > 0; --rows) {
        auto ends = reader.take<Ends>();
        if (edges.direction == Direction::kReversed) std::swap(ends.source, ends.dest);
        source_ids.copy_to(sources, ends.source);
        dest_ids.copy_to(dests, ends.dest);
      }
      return std::vector{id_column(source, sources), id_column(dest, dests)};
    };
    const std::vector<std::string> relation = split(edges.input_name, ",");
    return write_table("edges/" + type_file_name(edges.input_name), edges, edges.stored(), dest_ids,
                       read_ids,
                       {{"relation", relation}, {"source_id_col", source}, {"dest_id_col", dest}});
  }

 private:
  /// The name for a column of ids. In CSV it must be no id, or a row could pass for the header.
  std::string id_name(const std::string& wish, const ItemTable& items,
                      std::initializer_list<const IdList*> lists) const {
    std::string name = free_name(wish, items);
    const std::string loose = loose_name(name);
    for (const IdList* ids : lists) {
      for (int64_t i = 0; format_ == TableFormat::kCsv && ids->is_text() && i < ids->size(); ++i) {
        if (loose_name(trim(ids->text(i))) == loose) return id_name(name + '0', items, lists);
      }
    }
    return name;
  }

  Json write_table(std::string stem, const ItemTable& items, int64_t count, const IdList& dests,
                   const auto& read_ids, Json entry) {
    const std::string extension = format_ == TableFormat::kCsv ? "csv" : "parquet";
    while (!files_.insert(stem + "." + extension).second) stem += '_';
    const std::string name = stem + "." + extension;
    TableWriter writer(staged_.add(name), format_, TableWriter::Formulas::kEscaped);
    std::set<std::string> text_columns;
    ColumnBatches columns(items, dests);
    const int64_t batch_rows = std::max<int64_t>(1, kBatchBytes / columns.row_bytes());
    for (int64_t first = 0; first == 0 || first < count; first += batch_rows) {
      const int64_t rows = std::min(batch_rows, count - first);
      std::vector<OutputColumn> batch = read_ids(first, rows);
      columns.read(first, rows, batch);
      writer.write(batch);
      for (const auto& [column, values] : batch) {
        if (std::holds_alternative<const Texts*>(values)) text_columns.insert(column);
      }
      workspace_.advance(static_cast<double>(rows * columns.row_bytes()));
    }
    writer.finish();
    entry["format"] = {{"name", extension}};
    if (format_ == TableFormat::kCsv) {
      entry["format"].update(
          {{"quoting", "doubled"}, {"decimal", "."}, {"escaped_formulas", true}});
      if (!text_columns.empty()) entry["format"]["text_columns"] = text_columns;
    }
    entry["files"] = Json::array({name});
    describe_columns(items, format_, entry);
    return entry;
  }

  Workspace& workspace_;
  const WholeGraph& graph_;
  TableFormat format_;
  StagedTables& staged_;
  std::set<std::string> files_;
};

TableDestination destination_in(const fs::path& folder) {
  return {folder, "squall export", "--output-dir"};
}

}  // namespace

void check_table_folder(const fs::path& folder) {
  destination_in(folder).check({"nodes", "edges"});
}

void export_tables(Workspace& workspace, const WholeGraph& graph, TableFormat format,
                   const fs::path& folder, const std::string& dataset) {
  const std::optional<ReverseStyle> style = reverse_style(graph);
  std::vector<const EdgeTable*> relations;
  double work = 0;
  for (const NodeTable& nodes : graph.nodes) {
    work += double(nodes.ids.size() * ColumnBatches(nodes, nodes.ids).row_bytes());
  }
  for (const EdgeTable& edges : graph.edges) {
    if (style && edges.direction == Direction::kReversed) continue;
    relations.push_back(&edges);
    work += double(edges.stored() * ColumnBatches(edges, graph.nodes.front().ids).row_bytes());
  }
  workspace.begin_step("Writing", work);
  StagedTables staged(destination_in(folder));
  Exporter exporter(workspace, graph, format, staged);
  Json description = {{"version", "gconstruct-v0.1"}};
  if (!dataset.empty()) description["dataset"] = dataset;
  for (const NodeTable& nodes : graph.nodes)
    description["nodes"].push_back(exporter.write_nodes(nodes));
  for (const EdgeTable* edges : relations)
    description["edges"].push_back(exporter.write_edges(*edges));
  if (style) description["add_reverse_edges"] = true;
  if (style == ReverseStyle::kPrefix) description["reverse_names"] = "prefix";
  staged.publish(description);
  workspace.end_step();
  log_info("The tables are described in {}", (folder / kDescriptionFile).string());
}

void export_graph(const ExportOptions& options) {
  const TableOutput& output = options.output;
  const GraphSource source(options.part_config, output.resources.scratch_path);
  const Manifest manifest = read_manifest(source.manifest_file());
  write_table_folder(output.folder, output.resources.scratch_path, [&](const fs::path& folder) {
    check_table_folder(folder);
    source.fetch_partitions();
    Workspace workspace = open_workspace(output.resources, output.folder);
    require_disk_space(workspace, output.folder, size_of_graph(manifest), Staged::kNo);
    export_tables(workspace, load_graph(workspace, manifest), output.format, folder);
  });
}

}  // namespace squall
