#include "base/text.h"
#include "base/uris.h"
#include "cli/commands.h"
#include "graph/graph_source.h"
#include "graph/summary.h"
#include "learn/plan/label_sets.h"

namespace squall {
namespace {

struct InfoOptions {
  std::filesystem::path part_config;
  bool json = false;
};

void print_type(const ItemType& type, std::string_view items) {
  fmt::println("{}: {} {}", type.name, type.count(), items);
  for (const ColumnInfo& column : type.columns) {
    if (column.is_record()) continue;
    if (!column.class_names.empty()) {
      fmt::println("  label {}: {} classes, {}", column.name, column.class_names.size(),
                   list_classes(column));
    } else if (column.role == ColumnRole::kClassLabel && column.width == 1) {
      fmt::println("  label {}: classes {} to {}", column.name, column.least_class,
                   column.greatest_class);
    } else if (column.role == ColumnRole::kTokens) {
      fmt::println("  text {}: {} tokens, up to {} for a node", column.name, column.lists.items,
                   column.lists.longest);
    } else if (column.role == ColumnRole::kCategories) {
      fmt::println("  categories {}: {} values", column.name, column.lists.bound);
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
  options.add("part_config", values.part_config, "The graph's JSON file.").required().value_name =
      kPathOrUri;
  options.add("json", values.json, "Print JSON.");
}

void run_info(const InfoOptions& options) {
  const Manifest manifest = peek_at_graph(options.part_config);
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
    const Json& counts = summary["parts"][part];
    fmt::println(kRow, part, counts["nodes"].dump(), counts["edges"].dump(),
                 counts["train"].dump());
  }
}

}  // namespace

Invocation info_command() { return simple_command(declare_info, run_info); }

}  // namespace squall
