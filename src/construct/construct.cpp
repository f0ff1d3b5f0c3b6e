#include "construct/construct.h"

#include <algorithm>
#include <cctype>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "construct/reshape.h"
#include "construct/write_graph.h"

namespace squall {
namespace {

void check_destination(const Manifest& manifest) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c >= 0x80;
  };
  if (manifest.name.empty() || !std::ranges::all_of(manifest.name, allowed)) {
    reject("--graph-name {} must consist of letters, digits, '_' and '-'", quote(manifest.name));
  }
  require_writable_folder(manifest.path.parent_path(), "--output-dir");
  if (!std::filesystem::exists(manifest.path)) return;
  try {
    read_manifest(manifest.path);
  } catch (const InputError&) {
    reject(
        "{} exists and is not a graph that this Squall reads, so it is left alone. Choose "
        "another --graph-name or --output-dir.",
        manifest.path.string());
  }
}

}  // namespace

Manifest construct_graph(const ConstructOptions& options) {
  Manifest manifest{.path = options.output_dir / (options.graph_name + ".json"),
                    .name = options.graph_name,
                    .part_method = options.part_method == PartMethod::kMetis ? "metis" : "random",
                    .num_parts = static_cast<int>(options.num_parts)};
  check_destination(manifest);
  const GraphSpec spec = read_graph_spec(options.conf_file);
  WholeGraph graph = read_graph(spec, options.reading);
  rename_if_homogeneous(graph);
  if (options.add_reverse_edges || spec.add_reverse_edges) add_reverse_edges(graph);
  if (manifest.num_parts > 1) {
    log_info("Dividing into {} partitions ({})", manifest.num_parts, manifest.part_method);
  }
  const Assignment assignment =
      assign_parts(graph, manifest.num_parts, options.part_method, options.reading.seed);
  write_graph(graph, assignment, manifest);
  return manifest;
}

}  // namespace squall
