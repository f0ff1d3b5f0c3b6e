#include "construct/read/construct.h"

#include <cmath>
#include <fstream>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/uris.h"
#include "construct/assemble/write_graph.h"
#include "construct/read/bucket_output.h"
#include "construct/read/given_assignment.h"
#include "construct/read/node_ids.h"
#include "construct/read/records.h"
#include "construct/texts/text_features.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

void report_division(const Manifest& manifest) {
  constexpr double kPromisedBalance = 0.05;
  constexpr std::array kKinds = {"nodes", "edges", "training items"};
  std::vector<Load> loads(manifest.num_parts);
  Load total{};
  for (int part = 0; part < manifest.num_parts; ++part) {
    for (const NodeType& type : manifest.schema.node_types) loads[part][0] += type.count_in(part);
    for (const Relation& type : manifest.schema.relations) loads[part][1] += type.count_in(part);
    loads[part][2] = manifest.train_items[part];
    add_load(total, loads[part]);
  }
  std::pair<double, int> worst;
  for (const Load& load : loads) {
    for (int kind = 0; kind < kLoadKinds; ++kind) {
      if (total[kind] == 0) continue;
      worst = std::max(
          worst,
          {std::abs(double(load[kind] * manifest.num_parts) / double(total[kind]) - 1), kind});
    }
  }
  log_info("{} partitions cut {:.2f}% of the edges, and are within {:.1f}% of the mean load",
           manifest.num_parts,
           100 * double(manifest.cut_edges) / double(std::max<int64_t>(1, total[1])),
           100 * worst.first);
  if (worst.first <= kPromisedBalance || manifest.part_method == "given") return;
  log_warning("the {} are not divided evenly: there are few of them, or a few nodes have most",
              kKinds.at(worst.second));
}

void check_description_copy(const ConstructOptions& options) {
  const fs::path file = fs::weakly_canonical(fs::absolute(options.output_conf_file));
  require_writable_folder(file.parent_path(), "--output-conf-file");
  const fs::path folder = fs::weakly_canonical(fs::absolute(options.build.output_dir));
  if (fs::is_directory(file) || !file.has_filename() || file == folder)
    reject("--output-conf-file {} is a folder; name a file", quote(file.string()));
  const auto is_fitted = [&] {
    const Json json = Json::parse(std::ifstream(file), nullptr, false, true);
    return json.contains("version") && json["version"] == "gconstruct-runtime-v0.1";
  };
  if (file == folder / (options.build.graph_name + ".json") ||
      (fs::exists(file) && fs::file_size(file) > 0 && !is_fitted())) {
    reject("--output-conf-file {} would replace a file that is not a fitted description",
           quote(file.string()));
  }
}

/// Where the vectors of texts wait until the graph is stored.
fs::path journal_file(const BuildOptions& options) {
  const std::string name = "." + options.graph_name + ".embedding", folder = options.output_dir;
  if (!is_uri(folder)) return options.output_dir / name;
  return scratch_place(options.resources.scratch_path) /
         fmt::format("{}-{:016x}", name, hash_bytes(std::as_bytes(std::span(folder))));
}

}  // namespace

void check_build(const BuildOptions& options) {
  if (is_uri(options.output_dir)) {
    check_graph_in_bucket(options.output_dir, options.graph_name);
  } else {
    check_destination(options.output_dir, options.graph_name);
  }
  require_open_files(options.num_parts.value_or(1));
  if (options.assignment.empty()) return;
  if (options.part_method != PartMethod::kAuto)
    reject("give --assignment or --part-method, not both");
  check_assignment(options.assignment, {});
}

Manifest store_graph(Workspace& workspace, WholeGraph graph, const Assignment& assignment,
                     const BuildOptions& options, const Json& records) {
  Manifest manifest;
  write_graph_folder(options.output_dir, workspace.folder(), [&](const fs::path& folder) {
    manifest =
        write_graph(workspace, std::move(graph), assignment, folder, options.graph_name, records);
  });
  manifest.path = options.output_dir / manifest.path.filename();
  if (manifest.num_parts > 1) report_division(manifest);
  log_info("The graph is {}", manifest.path.string());
  return manifest;
}

Manifest build_graph(Workspace& workspace, WholeGraph graph, const BuildOptions& options,
                     const Json& records) {
  require_open_files(options.num_parts.value_or(1));
  require_disk_space(workspace, options.output_dir, size_of_graph(graph), Staged::kYes);
  const Assignment assignment =
      options.assignment.empty()
          ? assign_parts(workspace, graph, static_cast<int>(options.num_parts.value_or(1)),
                         options.part_method, options.seed)
          : read_assignment(workspace, options.assignment, options.num_parts, graph);
  return store_graph(workspace, std::move(graph), assignment, options, records);
}

Manifest construct_graph(const ConstructOptions& options) {
  const BuildOptions& build = options.build;
  check_build(build);
  if (!options.output_conf_file.empty()) check_description_copy(options);
  const GraphSpec spec =
      read_graph_spec(options.conf_file, build.resources.scratch_path, options.fitted);
  if (options.fitted && build.add_reverse_edges && !spec.add_reverse_edges &&
      spec.document.contains("add_reverse_edges")) {
    reject(
        "the model {} was trained on a graph without added reverse edges. Leave out "
        "--add-reverse-edges.",
        options.fitted->model);
  }
  const bool reverses = build.add_reverse_edges || spec.add_reverse_edges;
  if (!reverses && spec.reverse_style == ReverseStyle::kPrefix)
    reject("{}: reverse_names has no effect without --add-reverse-edges",
           options.conf_file.string());
  if (reverses) check_reverse_names(spec);
  check_assignment(build.assignment, node_types_of(spec));
  Workspace workspace = open_workspace(build.resources, build.output_dir);
  require_disk_space(workspace, build.output_dir, estimate_size(spec, reverses), Staged::kNo);
  TextFeatures texts(spec, options.device, journal_file(build));
  WholeGraph graph =
      read_graph(workspace, spec,
                 {build.seed, options.skip_nonexist_edges, options.no_feature_validate, &texts});
  texts.embed(workspace, graph);
  const Records records = make_records(spec, graph, reverses);
  if (reverses) add_reverse_edges(graph, spec.reverse_style);
  Manifest manifest = build_graph(workspace, std::move(graph), build, records.files());
  texts.remove_journal();
  if (!options.output_conf_file.empty()) {
    fs::create_directories(fs::absolute(options.output_conf_file).parent_path());
    write_json_file(options.output_conf_file, records.description);
  }
  return manifest;
}

}  // namespace squall
