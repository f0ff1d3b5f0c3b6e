#include "construct/datasets/prepare.h"

#include "base/text.h"
#include "construct/assemble/graph_folder.h"
#include "construct/assemble/load_graph.h"
#include "construct/datasets/find_set.h"
#include "construct/datasets/igbh.h"
#include "construct/datasets/set_graph.h"
#include "construct/read/given_assignment.h"
#include "construct/read/node_ids.h"
#include "construct/read/records.h"
#include "formats/files/json.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr int kUsualParts = 4;

const DataSet& require_data_set(const std::string& name, std::string_view otherwise) {
  if (const DataSet* set = find_data_set(name)) return *set;
  reject("{} is not one of the data sets that Squall knows{}. {}", quote(name), otherwise,
         offer_names(name, data_set_names()));
}

/// Returns the file that describes the tables in the source's folder, or nothing if there is none
/// or it belongs to another data set.
std::optional<fs::path> find_tables(const SetSource& source) {
  const fs::path file = source.folder / kDescriptionFile;
  if (!fs::is_regular_file(file)) return std::nullopt;
  const Json json = read_json_file(file, "the description");
  const DataSet* set = find_data_set(source.name);
  const bool is_other = set != nullptr && json.contains("dataset") && json["dataset"] != set->name;
  return is_other ? std::nullopt : std::optional(file);
}

/// IGBH's citations hold their own reverses, which a description cannot ask for. So its tables list
/// every reverse.
bool tables_hold_reverses(const DataSet& set) { return set.layout == DataSet::Layout::kIgbh; }

/// Gives a data set's graph the form that GraphStorm's loaders give it: the types keep their input
/// names, and the edges go both ways.
void add_set_reverses(const DataSet& set, WholeGraph& graph) {
  for (NodeTable& nodes : graph.nodes) nodes.name = nodes.input_name;
  for (EdgeTable& edges : graph.edges) edges.name = edges.input_name;
  add_reverse_edges(graph, set.undirected ? ReverseStyle::kSuffix : ReverseStyle::kPrefix);
  if (set.layout != DataSet::Layout::kIgbh) return;
  const std::string needless = reverse_name(kIgbhCitations, ReverseStyle::kPrefix);
  std::erase_if(graph.edges, [&](const EdgeTable& edges) { return edges.name == needless; });
  for (EdgeTable& edges : graph.edges) {
    if (edges.reverse == needless) edges.reverse.reset();
  }
}

/// A graph with the JSON files that go with it, by name.
struct RecordedGraph {
  WholeGraph graph;
  Json records = Json::object();
};

WholeGraph read_set(Workspace& workspace, const SetFiles& files, const SetReading& reading,
                    const fs::path& output, const GraphEdits& edits) {
  std::vector<std::string> node_types, relations, columns = {kSetFeatures, kSetYears, kSetLabels};
  for (const auto& [name, nodes] : files.nodes) {
    node_types.push_back(name);
    for (const auto& [column, rows] : nodes.other_labels) columns.push_back(column);
  }
  for (const auto& [name, edges] : files.edges) relations.push_back(name);
  edits.check_names(node_types, relations, columns);
  require_disk_space(workspace, output, files, reading);
  return read_set_graph(workspace, files, reading);
}

RecordedGraph read_tables(Workspace& workspace, const fs::path& description,
                          const PartitionOptions& options) {
  if (options.source.float16) {
    reject("--float16 has no effect on the tables of {}. Give their features an out_dtype.",
           description.string());
  }
  const GraphSpec spec = read_graph_spec(description);
  std::vector<std::string> columns;
  const auto list = [&](const std::vector<TableSpec>& tables) {
    std::vector<std::string> types;
    for (const TableSpec& table : tables) {
      types.push_back(table.name());
      for (const FeatureSpec& feature : table.features) columns.push_back(feature.name);
      for (const LabelSpec& label : table.labels) columns.push_back(label.column);
    }
    return types;
  };
  const std::vector<std::string> node_types = list(spec.nodes), relations = list(spec.edges);
  options.edits.check_names(node_types, relations, columns);
  const BuildOptions& build = options.build;
  check_assignment(build.assignment, node_types_of(spec));
  require_disk_space(workspace, build.output_dir, estimate_size(spec, true), Staged::kNo);
  WholeGraph graph = read_graph(workspace, spec, {build.seed});
  const DataSet* set = find_data_set(options.source.name);
  if (set != nullptr && tables_hold_reverses(*set)) {
    recognise_reverses(workspace, graph);
    set = nullptr;
  }
  Records records = make_records(
      spec, graph, spec.add_reverse_edges || build.add_reverse_edges || set != nullptr);
  if (spec.add_reverse_edges) {
    add_reverse_edges(graph, spec.reverse_style);
  } else if (set != nullptr) {
    add_set_reverses(*set, graph);
    if (!set->undirected) records.description["reverse_names"] = "prefix";
  }
  return {std::move(graph), records.files()};
}

RecordedGraph read_dataset(Workspace& workspace, const PartitionOptions& options) {
  const SetSource& source = options.source;
  if (const auto tables = find_tables(source)) return read_tables(workspace, *tables, options);
  const DataSet& set = require_data_set(
      source.name, fmt::format(", and {} has no {}", source.folder.string(), kDescriptionFile));
  WholeGraph graph =
      read_set(workspace, find_set_files(workspace, set, source),
               {source.float16, options.build.seed}, options.build.output_dir, options.edits);
  add_set_reverses(set, graph);
  return {std::move(graph)};
}

RecordedGraph read_stored(Workspace& workspace, const Manifest& manifest,
                          const PartitionOptions& options) {
  std::vector<std::string> node_types = names_of(manifest.schema.node_types),
                           relations = names_of(manifest.schema.relations), columns;
  std::vector<std::string> input_types;
  for (const NodeType& type : manifest.schema.node_types) {
    std::ranges::copy(names_of(type.columns), std::back_inserter(columns));
    input_types.push_back(type.input_name);
  }
  check_assignment(options.build.assignment, input_types);
  for (const Relation& relation : manifest.schema.relations) {
    std::ranges::copy(names_of(relation.columns), std::back_inserter(columns));
    if (relation.input_name != relation.name) relations.push_back(relation.input_name);
  }
  options.edits.check_names(node_types, relations, columns);
  require_disk_space(workspace, options.build.output_dir, size_of_graph(manifest), Staged::kNo);
  Json records = read_records(manifest);
  return {load_graph(workspace, manifest), std::move(records)};
}

}  // namespace

void write_dataset(const DatasetOptions& options) {
  const TableOutput& output = options.output;
  SetSource source = options.source;
  if (source.folder.empty()) source.folder = output.folder;
  const DataSet& set = require_data_set(source.name, "");
  const auto check_seed = [&](bool draws_split) {
    if (options.seed && !draws_split && options.edge_pct == 1)
      reject("--seed has no effect without --edge-pct");
  };
  check_seed(set.layout == DataSet::Layout::kIgbh);
  check_table_folder(output.folder);
  Workspace workspace = open_workspace(output.resources, output.folder);
  const SetFiles files = find_set_files(workspace, set, source);
  check_seed(std::ranges::any_of(files.nodes,
                                 [](const auto& type) { return type.second.shares.has_value(); }));
  const int64_t seed = options.seed.value_or(0);
  WholeGraph graph = read_set(workspace, files, {source.float16, seed}, output.folder, {});
  if (options.edge_pct < 1) {
    const GraphEdits split{
        .target_etypes = {set.main_relation}, .train_pct = options.edge_pct - 0.1, .val_pct = 0.1};
    edit_graph(workspace, split, seed, graph);
  }
  if (tables_hold_reverses(set)) add_set_reverses(set, graph);
  require_disk_space(workspace, output.folder, size_of_graph(graph), Staged::kYes);
  export_tables(workspace, graph, output.format, output.folder, set.name);
}

void partition_graph(const PartitionOptions& options) {
  if (options.part_config.empty() == options.source.name.empty()) {
    reject("give either --part-config, for a stored graph, or --dataset");
  }
  options.edits.check();
  std::optional<Manifest> stored;
  if (!options.part_config.empty()) stored = read_manifest(options.part_config);
  BuildOptions build = options.build;
  if (build.graph_name.empty()) build.graph_name = stored ? stored->name : options.source.name;
  if (!build.num_parts && build.assignment.empty()) build.num_parts = kUsualParts;
  check_build(build);
  Workspace workspace = open_workspace(build.resources, build.output_dir);
  auto [graph, records] =
      stored ? read_stored(workspace, *stored, options) : read_dataset(workspace, options);
  if (build.add_reverse_edges) {
    add_reverse_edges(graph);
    if (records.contains(kFittedDescriptionFile) && records[kFittedDescriptionFile].is_object())
      records[kFittedDescriptionFile]["add_reverse_edges"] = true;
  }
  edit_graph(workspace, options.edits, build.seed, graph);
  build_graph(workspace, std::move(graph), build, records);
}

}  // namespace squall
