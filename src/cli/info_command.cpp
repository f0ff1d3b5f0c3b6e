#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "graph/manifest.h"

namespace squall {
namespace {

struct InfoOptions {
  std::filesystem::path part_config;
  bool json = false;
};

template <typename Types>
int64_t count_in(const Types& types, int part) {
  int64_t count = 0;
  for (const ItemType& type : types) count += type.count_in(part);
  return count;
}

Json summarise(const Manifest& manifest) {
  const Schema& schema = manifest.schema;
  Json json = {{"graph_name", manifest.name}, {"num_parts", manifest.num_parts}};
  int64_t edges = 0;
  for (const NodeType& type : schema.node_types) json["num_nodes"][type.name] = type.count();
  for (const Relation& relation : schema.relations) {
    json["num_edges"][relation.name] = relation.count();
    edges += relation.count();
  }
  json["edge_cut"] =
      static_cast<double>(manifest.cut_edges) / static_cast<double>(std::max<int64_t>(edges, 1));
  for (int part = 0; part < manifest.num_parts; ++part) {
    json["parts"].push_back({{"nodes", count_in(schema.node_types, part)},
                             {"edges", count_in(schema.relations, part)},
                             {"train", manifest.train_items[part]}});
  }
  return json;
}

void print_type(const ItemType& type, std::string_view items) {
  fmt::println("{}: {} {}", type.name, type.count(), items);
  for (const ColumnInfo& column : type.columns) {
    if (column.role == ColumnRole::kDglId) continue;
    if (!column.class_names.empty()) {
      fmt::println("  label {}: {} classes, from {} to {}", column.name, column.class_names.size(),
                   quote(column.class_names.front()), quote(column.class_names.back()));
    } else if (column.role == ColumnRole::kClassLabel && column.width == 1) {
      fmt::println("  label {}: classes {} to {}", column.name, column.least_class,
                   column.greatest_class);
    } else if (column.role == ColumnRole::kHardNegatives) {
      fmt::println("  negatives {}: up to {}", column.name, column.width);
    } else {
      fmt::println("  {} {}: {} x {}", column.role == ColumnRole::kFeature ? "feature" : "label",
                   column.name, column.width, name_of(column.dtype));
    }
  }
  for (const SplitInfo& split : type.splits)
    fmt::println("  split {}: {}", split.name, split.count);
}

void declare_info(Options& options, InfoOptions& values) {
  options.add("part_config", values.part_config, "The graph's JSON file.").required();
  options.add("json", values.json, "Print JSON.");
}

void run_info(const InfoOptions& options) {
  const Manifest manifest = read_manifest(options.part_config);
  const Json summary = summarise(manifest);
  if (options.json) return fmt::println("{}", summary.dump(2));
  fmt::println("Graph {}, divided by {}, with {:.1f}% of its edges cut\n", manifest.name,
               manifest.part_method, 100 * summary["edge_cut"].get<double>());
  for (const NodeType& type : manifest.schema.node_types) print_type(type, "nodes");
  for (const Relation& relation : manifest.schema.relations) print_type(relation, "edges");
  constexpr std::string_view kRow = "{:>9} {:>14} {:>14} {:>14}";
  fmt::println("");
  fmt::println(kRow, "Partition", "Nodes", "Edges", "Training");
  for (int part = 0; part < manifest.num_parts; ++part) {
    fmt::println(kRow, part, count_in(manifest.schema.node_types, part),
                 count_in(manifest.schema.relations, part), manifest.train_items[part]);
  }
}

}  // namespace

Invocation info_command() { return simple_command(declare_info, run_info); }

}  // namespace squall
