// The commands that make tables and graphs.
#include "base/error.h"
#include "base/text.h"
#include "base/uris.h"
#include "cli/commands.h"
#include "construct/datasets/prepare.h"
#include "construct/generate/generate.h"
#include "construct/importers/import.h"
#include "construct/read/construct.h"
#include "construct/read/export_tables.h"
#include "graph/fitted_description.h"
#include "graph/graph_source.h"
#include "learn/checkpoint/checkpoint_source.h"
#include "learn/checkpoint/run_folder.h"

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

/// A command's options, with the level of its log.
template <typename Values>
struct Logged : Values {
  LogLevel logging_level = LogLevel::kInfo;
};

/// A flag that has an effect only together with another.
struct Dependent {
  std::string name, needs;
};

void check_dependents(const Options& options, const std::vector<Dependent>& dependents) {
  const auto named = [&](const std::string& name) -> const Option& {
    return *std::ranges::find(options.all(), name, &Option::name);
  };
  for (const auto& [name, needs] : dependents) {
    if (named(name).given && !named(needs).given)
      reject("{} has no effect without {}", named(name).flag(), named(needs).flag());
  }
}

template <typename Values, void (*declare)(Options&, Values&), auto act>
Invocation logged_command(const std::vector<Dependent>& dependents = {}) {
  Invocation invocation = simple_command<Logged<Values>>(
      [](Options& options, Logged<Values>& values) {
        declare(options, values);
        options.choice("logging_level", values.logging_level, {"debug", "info", "warning", "error"},
                       "The least important messages to show.");
      },
      [](const Logged<Values>& values) {
        start_logging(values.logging_level);
        act(values);
      });
  invocation.run = [run = invocation.run, dependents](Options& options,
                                                      const std::vector<Setting>& flags) {
    options.apply(flags);
    check_dependents(options, dependents);
    run(options, {});
  };
  return invocation;
}

void declare_resources(Options& options, ResourceOptions& values) {
  options
      .add_bytes("memory_limit", values.memory_limit, 1,
                 "The most memory to use, such as 512M or 16G.")
      .by_default("half of the machine's or the cgroup's");
  options.add("scratch_path", values.scratch_path, "The folder for what does not fit in memory.")
      .by_default("the output's");
}

void declare_division(Options& options, BuildOptions& values, const std::string& parts) {
  options
      .add("num_parts", values.num_parts, {.least = 1, .most = kMostParts},
           "Partitions. Use at least one for each host.")
      .by_default(parts);
  options.choice(
      "part_method", values.part_method, part_method_names(),
      "How to divide the nodes. auto takes METIS if the graph fits it, and else stream.");
  options.add("assignment", values.assignment, "Another tool's partition for each node.");
  options.add("add_reverse_edges", values.add_reverse_edges, "Add each edge the other way round.");
  options.add("seed", values.seed, {}, "Decides random splits and the partitioning.");
  declare_resources(options, values.resources);
}

struct ConstructFlags : ConstructOptions {
  std::filesystem::path restore_model_path;
};

void declare_construct(Options& options, ConstructFlags& values) {
  options.add("conf_file", values.conf_file, "The JSON file that describes the tables.")
      .required()
      .value_name = kPathOrUri;
  options.add("output_dir", values.build.output_dir, "The folder to write to.")
      .required()
      .value_name = kPathOrUri;
  options.add("graph_name", values.build.graph_name, "The graph becomes NAME.json in that folder.")
      .required();
  options
      .add("restore_model_path", values.restore_model_path,
           "A trained model, whose fitted transforms, classes and reverse edges are applied to "
           "[new tables](new-data.md).")
      .value_name = kPathOrUri;
  declare_division(options, values.build, "1");
  options.add("skip_nonexist_edges", values.skip_nonexist_edges,
              "Drop edges with an unknown end instead of stopping.");
  options.add("no_feature_validate", values.no_feature_validate,
              "Store empty, NaN and infinite feature values.");
  options.add("output_conf_file", values.output_conf_file,
              "Where to put a copy of data_transform_new.json.");
  options.choice("device", values.device, {"auto", "cpu", "cuda"},
                 "Where `bert_hf` embeds [text](text.md). auto takes a GPU if there is one.");
  options.alias("ext_mem_workspace", "scratch_path");
  options.unneeded({"num_processes", "num_processes_for_nodes", "num_processes_for_edges",
                    "ext_mem_feat_size", "use_graphbolt"},
                   "They tune GraphStorm's own processes and storage.");
  options.unneeded({"remap_node_id"}, "Your ids are always kept.");
  options.later("output_format", {"DistDGL"});
}

void declare_edits(Options& options, GraphEdits& edits) {
  const Words tasks = {"classification", "regression"};
  constexpr Range kShare{.least = 0, .most = 1};
  options.section("Labels and splits");
  options.add("target_ntype", edits.target_ntype, "The node type to split.");
  options.add("nlabel_field", edits.nlabel_field, "TYPE:COLUMN, to use as labels of nodes.");
  options.choice("ntask_type", edits.ntask_type, tasks, "What those labels are for.");
  options.add("target_etype", edits.target_etype, "The relation to split.");
  options.add("elabel_field", edits.elabel_field, "RELATION:COLUMN, to use as labels of edges.");
  options.choice("etask_type", edits.etask_type, tasks, "What those labels are for.");
  options.add("generate_new_node_split", edits.generate_new_node_split,
              "Split the labelled nodes at random.");
  options.add("generate_new_edge_split", edits.generate_new_edge_split,
              "Split the labelled edges at random.");
  options.add("target_etypes", edits.target_etypes,
              "Relations to split at random for link prediction.");
  options.add("inductive_split", edits.inductive_split, "Split those by source node.");
  options
      .add("train_pct", edits.train_pct, kShare,
           "A new split's share for training. Alone, it splits the only type with labels.")
      .by_default("0.8");
  options
      .add("val_pct", edits.val_pct, kShare, "Its share for validation. The rest is for testing.")
      .by_default("0.1");
  options.add("no_split", edits.no_split, "Remove all splits.");
  options.add("train_graph_only", edits.train_graph_only,
              "Of a relation with splits, keep only training edges.");
  options.add("retain_etypes", edits.retain_etypes, "Keep only these relations.");
  options.section("Options");
}

void declare_set_source(Options& options, SetSource& values, const std::string& by_default) {
  options.add("filepath", values.folder, "Where the data set is, or is to be downloaded to.")
      .by_default(by_default);
  options.add("url", values.url, "The address of its ZIP archive, or of IGBH's folder of files.")
      .by_default("its makers'");
  options.add("float16", values.float16, "Round its features to half precision.");
}

void declare_partition(Options& options, PartitionOptions& values) {
  values.source.folder = "dataset";
  options.add("part_config", values.part_config, "The stored graph to divide.").value_name =
      kPathOrUri;
  options.add("dataset", values.source.name,
              "Instead, a data set that `dataset` knows, or a name for the tables in --filepath.");
  declare_set_source(options, values.source, "dataset");
  values.build.output_dir = "data";
  options.add("output", values.build.output_dir, "The folder to write to.").value_name = kPathOrUri;
  options.add("graph_name", values.build.graph_name, "The graph becomes NAME.json in that folder.")
      .by_default("the source's");
  declare_division(options, values.build, "4");
  declare_edits(options, values.edits);
  options.alias("d", "dataset");
  options.alias("output_dir", "output");
  options.unneeded({"balance_train", "balance_edges"},
                   "Nodes, edges and training items are always balanced.");
  options.unneeded({"save_mappings"}, "Your ids are always kept.");
  options.unneeded({"num_trainers_per_machine", "is_homo"}, "A stored graph suits any job.");
  options.unneeded({"lm_model_name", "max_seq_length"}, "Only a data set's own features are read.");
  options.later("retain_original_features", {"true"});
}

void declare_import(Options& options, ImportOptions& values) {
  options
      .add("part_config", values.part_config,
           "The JSON file of DGL's partitions, or the metadata.json of GSProcessing or DGL's "
           "chunks.")
      .required();
  values.build.output_dir = "data";
  options.add("output_dir", values.build.output_dir, "The folder to write to.").value_name =
      kPathOrUri;
  options.add("graph_name", values.build.graph_name, "The graph becomes NAME.json in that folder.")
      .by_default("the source's");
  declare_division(options, values.build, "1 for chunks");
}

void declare_table_output(Options& options, TableOutput& values,
                          const char* kind_of_path = "PATH") {
  options.add("output_dir", values.folder, "The folder to write the tables to.")
      .required()
      .value_name = kind_of_path;
  options.choice("output_format", values.format, {"parquet", "csv"}, "Their format.");
  declare_resources(options, values.resources);
}

void declare_export(Options& options, ExportOptions& values) {
  options.add("part_config", values.part_config, "The graph's JSON file.").required().value_name =
      kPathOrUri;
  declare_table_output(options, values.output, kPathOrUri);
}

void declare_dataset(Options& options, DatasetOptions& values) {
  values.source.name = "ogbn-mag";
  options.add("dataset", values.source.name, join(data_set_names(), ", ") + ".")
      .positional()
      .is_required = false;
  declare_set_source(options, values.source, "the output folder");
  declare_table_output(options, values.output);
  options.add("edge_pct", values.edge_pct, {.least = 0.1, .most = 1, .open_below = true},
              "Below 1, split the main relation: this less 0.1 for training, 0.1 for validation "
              "and the rest for testing.");
  options.add("seed", values.seed, {}, "Decides that split, and any that IGBH needs.")
      .by_default("0");
  options.alias("savepath", "output_dir");
  options.unneeded({"lm_model_name", "max_seq_length"}, "Only a data set's own features are read.");
  options.later("retain_original_features", {"true"});
}

void fetch_and_construct(ConstructFlags options) {
  std::optional<CheckpointSource> source;
  if (const std::string model = options.restore_model_path; !model.empty()) {
    source.emplace(model, options.build.resources.scratch_path).fetch();
    options.fitted = {find_run_record(find_checkpoint(source->path()), kFittedDescriptionFile),
                      quote(model)};
    if (options.fitted->file.empty()) {
      reject(
          "restore_model_path {} has no {} to take transforms from, as when its graph was not "
          "built from tables. Leave the flag out.",
          quote(model), kFittedDescriptionFile);
    }
  }
  construct_graph(options);
}

void fetch_and_partition(PartitionOptions options) {
  const GraphSource source(options.part_config, options.build.resources.scratch_path);
  source.fetch_partitions();
  options.part_config = source.manifest_file();
  partition_graph(options);
}

}  // namespace

Invocation generate_command() { return simple_command(declare_generate, generate_graph); }
Invocation construct_command() {
  return logged_command<ConstructFlags, declare_construct, fetch_and_construct>();
}
Invocation partition_command() {
  return logged_command<PartitionOptions, declare_partition, fetch_and_partition>(
      {{"ntask_type", "nlabel_field"},
       {"etask_type", "elabel_field"},
       {"filepath", "dataset"},
       {"url", "dataset"},
       {"float16", "dataset"}});
}
Invocation import_command() {
  return logged_command<ImportOptions, declare_import, import_graph>();
}
Invocation export_command() {
  return logged_command<ExportOptions, declare_export, export_graph>();
}
Invocation dataset_command() {
  return logged_command<DatasetOptions, declare_dataset, write_dataset>();
}

}  // namespace squall
