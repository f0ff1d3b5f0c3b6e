#include "construct/importers/prepare.h"

#include "base/text.h"
#include "construct/assemble/load_graph.h"
#include "construct/importers/ogb_graph.h"
#include "construct/read/records.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr int kUsualParts = 4;

const OgbSet& require_ogb_set(const std::string& name, std::string_view otherwise) {
  if (const OgbSet* set = find_ogb_set(name)) return *set;
  reject("{} is not one of the data sets that Squall knows{}. {}", quote(name), otherwise,
         offer_names(name, ogb_names()));
}

/// Returns the file that describes the tables in the source's folder, or nothing if there is none
/// or it belongs to another data set.
std::optional<fs::path> find_tables(const OgbSource& source) {
  const fs::path file = source.folder / kDescriptionFile;
  if (!fs::is_regular_file(file)) return std::nullopt;
  const Json json = read_json_file(file, "the description");
  const OgbSet* set = find_ogb_set(source.name);
  const bool is_other = set != nullptr && json.contains("dataset") && json["dataset"] != set->name;
  return is_other ? std::nullopt : std::optional(file);
}

/// Gives an OGB graph the form that GraphStorm's loaders give it: the types keep their input names,
/// and the edges go both ways.
void add_ogb_reverses(const OgbSet& set, WholeGraph& graph) {
  for (NodeTable& nodes : graph.nodes) nodes.name = nodes.input_name;
  for (EdgeTable& edges : graph.edges) edges.name = edges.input_name;
  add_reverse_edges(graph, set.undirected ? ReverseStyle::kSuffix : ReverseStyle::kPrefix);
}

WholeGraph read_dataset(Workspace& workspace, const OgbSource& source, const BuildOptions& build) {
  WholeGraph graph;
  if (const auto tables = find_tables(source)) {
    const GraphSpec spec = read_graph_spec(*tables);
    require_disk_space(workspace, build.output_dir, estimate_size(spec, true), Staged::kNo);
    graph = read_graph(workspace, spec, {build.seed});
    if (spec.add_reverse_edges) {
      add_reverse_edges(graph, spec.reverse_style);
      return graph;
    }
  } else {
    const OgbSet& set = require_ogb_set(
        source.name, fmt::format(", and {} has no {}", source.folder.string(), kDescriptionFile));
    graph = read_ogb_graph(workspace, fetch_ogb(set, source));
  }
  if (const OgbSet* set = find_ogb_set(source.name)) add_ogb_reverses(*set, graph);
  return graph;
}

}  // namespace

void write_dataset(const DatasetOptions& options) {
  const TableOutput& output = options.output;
  OgbSource source = options.source;
  if (source.folder.empty()) source.folder = output.folder;
  const OgbSet& set = require_ogb_set(source.name, "");
  check_table_folder(output.folder, "--output-dir");
  Workspace workspace = open_workspace(output.resources, output.folder);
  WholeGraph graph = read_ogb_graph(workspace, fetch_ogb(set, source));
  if (options.edge_pct < 1) {
    const GraphEdits split{
        .target_etypes = {set.main_relation}, .train_pct = options.edge_pct - 0.1, .val_pct = 0.1};
    edit_graph(workspace, split, options.seed, graph);
  }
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
  if (stored) require_disk_space(workspace, build.output_dir, size_of_graph(*stored), Staged::kNo);
  WholeGraph graph =
      stored ? load_graph(workspace, *stored) : read_dataset(workspace, options.source, build);
  if (build.add_reverse_edges) add_reverse_edges(graph);
  edit_graph(workspace, options.edits, build.seed, graph);
  build_graph(workspace, std::move(graph), build);
  if (stored) copy_fitted_description(options.part_config.parent_path(), build.output_dir);
}

}  // namespace squall
