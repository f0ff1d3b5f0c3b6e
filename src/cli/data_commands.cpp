// The commands that make tables and graphs.
#include "cli/commands.h"
#include "construct/construct.h"
#include "generate/generate.h"

namespace squall {
namespace {

void declare_generate(Options& options, GenerateOptions& values) {
  options.choice("shape", values.shape, {"mag", "papers"}, "Like ogbn-mag or ogbn-papers100M.")
      .positional();
  options.add("out", values.out, "The folder to write to.").positional();
  options
      .add("scale", values.scale, {.least = 0, .most = 1000, .open_below = true},
           "1 is the size of the real graph.")
      .required();
  options.add("seed", values.seed, {}, "Decides the edges, classes and features.");
}

struct ConstructCommand {
  ConstructOptions construct;
  LogLevel logging_level = LogLevel::kInfo;
};

void declare_construct(Options& options, ConstructCommand& command) {
  ConstructOptions& values = command.construct;
  options.add("conf_file", values.conf_file, "The JSON file that describes the tables.").required();
  options.add("output_dir", values.output_dir, "The folder to write to.").required();
  options.add("graph_name", values.graph_name, "The graph becomes NAME.json in that folder.")
      .required();
  options.add("num_parts", values.num_parts, {.least = 1, .most = 1000},
              "Partitions. Use at least one for each host.");
  options.choice("part_method", values.part_method, {"metis", "random"}, "How to divide the nodes.")
      .not_yet({"stream"});
  options.add("add_reverse_edges", values.add_reverse_edges, "Add each edge the other way round.");
  options.add("skip_nonexist_edges", values.reading.skip_nonexist_edges,
              "Drop edges with an unknown end instead of stopping.");
  options.add("no_feature_validate", values.reading.no_feature_validate,
              "Store empty, NaN and infinite feature values.");
  options.add("seed", values.reading.seed, {}, "Decides random splits and the partitioning.");
  options.choice("logging_level", command.logging_level, {"debug", "info", "warning", "error"},
                 "The least important messages to show.");
  options.unneeded({"num_processes", "num_processes_for_nodes", "num_processes_for_edges",
                    "ext_mem_workspace", "ext_mem_feat_size", "use_graphbolt"},
                   "They tune GraphStorm's own processes and storage.");
  options.unneeded({"remap_node_id"}, "Your ids are always kept.");
  options.later("output_format", {"DistDGL"});
  options.later("output_conf_file");
  options.later("memory_limit");
}

void run_construct(const ConstructCommand& command) {
  start_logging(command.logging_level);
  const Manifest manifest = construct_graph(command.construct);
  log_info("The graph is {}", manifest.path.string());
}

}  // namespace

Invocation generate_command() { return simple_command(declare_generate, generate_graph); }
Invocation construct_command() { return simple_command(declare_construct, run_construct); }

}  // namespace squall
