#include "config/job_config.h"

#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "config/graphstorm_options.h"
#include "config/syntax.h"

namespace squall {
namespace {

constexpr Range kCount{.least = 1, .most = 1e12};

void declare_job(Options& options, JobConfig& config) {
  options.section("Job");
  options.add("cf", config.cf, "The YAML config. Flags override its keys.");
  options.alias("yaml_config_file", "cf");
  options.add("part_config", config.part_config, "The graph's JSON file, from `squall construct`.");
  const Words tasks = task_names();
  options
      .choice("task", config.task, {tasks.begin(), tasks.begin() + 2},
              "The task. In YAML, a section of this name sets it.")
      .not_yet({tasks.begin() + 2, tasks.end()})
      .required();
  options.add("inference", config.inference, "Run `infer` instead of `train`.");
  options.add("dry_run", config.dry_run, "Check the config, and the graph if named, then stop.");
  options.add("seed", config.seed, {}, "Decides all initial weights, samples and dropout.");
  options.choice("kernels", config.kernels, {"fused", "reference"},
                 "The fast kernels, or the plain ones that they are tested against.");
  options.add("scratch_path", config.scratch_path, "Where layer-by-layer inference spills.")
      .by_default("`TMPDIR`, or /tmp");
}

void declare_model(Options& options, JobConfig& config) {
  options.section("Model");
  options.choice("model_encoder_type", config.model_encoder_type, {"rgcn"}, "The encoder.")
      .not_yet({"rgat", "hgt", "sage", "gat", "gatv2", "mlp", "learnable_embed", "lm"})
      .required();
  options.add("hidden_size", config.hidden_size, {.least = 1, .most = 1 << 14}, "Layer width.")
      .required();
  options.add("num_layers", config.num_layers, {.least = 1, .most = 64}, "Layers of messages.")
      .required();
  options
      .add("out_emb_size", config.out_emb_size, {.least = 1, .most = 1 << 14},
           "Width of the last layer, when there are several.")
      .by_default("`hidden_size`");
  options.add("node_feat_name", config.node_feat_name,
              "`feat` for every node type, or `type:feat1,feat2` for each. Other types get "
              "learnable rows.");
  options.add("use_node_embeddings", config.use_node_embeddings,
              "Give types with features learnable rows too.");
  options.add("num_bases", config.num_bases, {.least = -1, .most = 1 << 24},
              "Build the relations' weights from this many matrices. -1 gives each its own.");
  options.add("use_self_loop", config.use_self_loop, "Add each node's own state in each layer.");
  options.add("dropout", config.dropout, {.least = 0, .most = 1, .open_above = true},
              "Share of each hidden layer's output to drop in training.");
  options.add("decoder_bias", config.decoder_bias, "Give the classifier a bias.");
}

void declare_training(Options& options, JobConfig& config) {
  options.section("Training");
  options.add("fanout", config.fanout,
              "Neighbours for each relation and node, input layer first: `15,10`, or "
              "`a/r/b:10@b/s/a:5,a/r/b:4@b/s/a:2`. -1 takes all.");
  options.add("batch_size", config.batch_size, kSize, "Targets in a step, for each rank.");
  options.add("global_batch_size", config.global_batch_size, kSize,
              "Targets in a step, over all ranks. Replaces `batch_size`.");
  options.add("num_epochs", config.num_epochs, {.least = 0, .most = 1e6},
              "Passes over the training targets.");
  options.alias("e", "num_epochs");
  options.add("max_steps", config.max_steps, kCount, "Stop after this many steps.");
  options.add("lr", config.lr, kPositive, "Adam's learning rate.");
  options
      .add("sparse_optimizer_lr", config.sparse_optimizer_lr, kPositive, "That of learnable rows.")
      .by_default("`lr`");
  options.add("wd_l2norm", config.wd_l2norm, kNotNegative, "Weight decay of dense parameters.");

  options.section("Evaluation");
  options.add("no_validation", config.no_validation, "Evaluate nothing.");
  options
      .add("eval_metric", config.eval_metric,
           "`accuracy` for nodes; `mrr` and `hit_at_K` for links. The first picks the best model.")
      .by_default("`accuracy` or `mrr`");
  options.add("eval_fanout", config.eval_fanout, "Like `fanout`, for evaluation and inference.")
      .by_default("all neighbours");
  options.add("eval_batch_size", config.eval_batch_size, kSize,
              "Targets evaluated at once, over all ranks.");
  options.add("eval_frequency", config.eval_frequency, kCount,
              "Evaluate every this many steps, as well as after each epoch.");
  options
      .add("use_mini_batch_infer", config.use_mini_batch_infer,
           "Evaluate in sampled batches rather than layer by layer. For nodes, false ignores "
           "`eval_fanout`.")
      .by_default("true for nodes, false for links");
}

void declare_tasks(Options& options, JobConfig& config) {
  options.section("Node classification");
  options.add("target_ntype", config.target_ntype, "The node type to classify.")
      .by_default("the only type");
  options.add("label_field", config.label_field, "The label column.");
  options.add("num_classes", config.num_classes, {.least = 2, .most = 1 << 24},
              "Labels run from 0 to one less than this.");
  options.add("infer_all_target_nodes", config.infer_all_target_nodes,
              "Predict every node of the type, not only the test nodes.");
  options.add("return_proba", config.return_proba, "Write probabilities rather than classes.");

  options.section("Link prediction");
  options.add("train_etype", config.train_etype, "Relations to train on, each `src,rel,dst`.")
      .by_default("all but the reverses of those with splits");
  options.add("eval_etype", config.eval_etype, "Relations to evaluate.").by_default("all");
  options
      .choice("lp_decoder_type", config.lp_decoder_type, {"distmult", "dot_product"}, "The score.")
      .not_yet({"rotate", "transe_l1", "transe_l2"});
  options.add("use_dot_product", config.use_dot_product,
              "The old way to set `lp_decoder_type`, which it overrides.");
  options.add("gamma", config.gamma, kPositive, "Scale of DistMult's initial weights.");
  options
      .choice("train_negative_sampler", config.train_negative_sampler, {"uniform", "joint"},
              "Draw negatives for each edge, or from a pool that the batch shares.")
      .not_yet({"inbatch_joint", "localuniform", "localjoint", "all_etype_uniform",
                "all_etype_joint", "fast_uniform", "fast_joint", "fast_localuniform",
                "fast_localjoint"});
  options.add("num_negative_edges", config.num_negative_edges, {.least = 1, .most = 1 << 16},
              "Negatives for each training edge.");
  options.choice("eval_negative_sampler", config.eval_negative_sampler, {"uniform", "joint"},
                 "The same choice for evaluation.");
  options.add("num_negative_edges_eval", config.num_negative_edges_eval,
              {.least = 1, .most = 1 << 20},
              "An edge is ranked among this many other sources and as many other destinations.");
  options.add("exclude_training_targets", config.exclude_training_targets,
              "Keep a batch's edges and their reverses out of its samples.");
  options.add("reverse_edge_types_map", config.reverse_edge_types_map,
              "`src,rel,reverse,dst` for each reverse relation that came in the tables. Those from "
              "`--add-reverse-edges` are known.");
}

void declare_files(Options& options, JobConfig& config) {
  options.section("Files");
  options.add("restore_model_path", config.restore_model_path,
              "A checkpoint to start from, or a `save_model_path`, whose best one is taken.");
  options.add("resume", config.resume,
              "Go on from the newest checkpoint in `save_model_path`, if there is one.");
  options.add("save_model_path", config.save_model_path, "Where each epoch's checkpoint goes.")
      .by_default("`model` in `save_embed_path`");
  options.add("save_model_frequency", config.save_model_frequency, kCount,
              "Also save every this many steps.");
  options.add("save_embed_path", config.save_embed_path, "Where embeddings go.");
  options.add("save_prediction_path", config.save_prediction_path, "Where node predictions go.")
      .by_default("for `infer`, `save_embed_path`");
  options.choice("output_format", config.output_format, {"parquet", "csv"}, "Format of results.");
  options.add("output_chunk_size", config.output_chunk_size, kCount, "Most rows in a result file.");
  options.add("metrics_file", config.metrics_file, "Where losses and metrics go, as JSON Lines.");
  options.choice("logging_level", config.logging_level, {"debug", "info", "warning", "error"},
                 "The least important messages to show.");
  options.add("logging_file", config.logging_file, "A file that gets the messages too.");
  options.add("verbose", config.verbose, "The same as `logging_level` debug.");
}

void require(bool given, std::string_view what, std::string_view why) {
  if (!given) reject("{} is required {}. Give it in the config or as a flag.", what, why);
}

void check_outputs(const JobConfig& config) {
  const auto check = [](const std::filesystem::path& folder, std::string_view role) {
    if (!folder.empty()) require_writable_folder(folder, role);
  };
  check(config.save_model_path, "save_model_path");
  check(config.save_embed_path, "save_embed_path");
  check(config.save_prediction_path, "save_prediction_path");
  check(config.metrics_file.parent_path(), "the folder of metrics_file");
  if (std::filesystem::is_directory(config.metrics_file)) {
    reject("metrics_file {} is a folder; name a file", quote(config.metrics_file.string()));
  }
  if (!std::filesystem::is_directory(config.scratch_folder())) {
    reject("scratch_path, or else TMPDIR, must be an existing folder, and {} is not",
           quote(config.scratch_folder().string()));
  }
  check(config.scratch_folder(), "scratch_path");
}

}  // namespace

std::filesystem::path JobConfig::scratch_folder() const {
  const char* variable = std::getenv("TMPDIR");
  if (!scratch_path.empty()) return scratch_path;
  return variable != nullptr && *variable != 0 ? variable : "/tmp";
}

Words task_names() {
  return {"node_classification", "link_prediction", "node_regression",
          "edge_classification", "edge_regression", "multi_task_learning"};
}

void declare_job_options(Options& options, JobConfig& config) {
  declare_job(options, config);
  declare_cluster_options(options, config.cluster);
  declare_model(options, config);
  declare_training(options, config);
  declare_tasks(options, config);
  declare_files(options, config);
  declare_graphstorm_options(options);
}

void check_job_config(const JobConfig& config) {
  require(config.dry_run || !config.part_config.empty(), "part_config", "to find the graph");
  if (config.command == Command::kTrain) {
    require(!config.fanout.empty(), "fanout", "for training");
    require(config.lr.has_value(), "lr", "for training");
    require(config.batch_size || config.global_batch_size, "batch_size or global_batch_size",
            "for training");
    require(config.num_epochs || config.max_steps, "num_epochs or max_steps", "for training");
    const bool saves = !config.save_model_path.empty() || !config.save_embed_path.empty();
    require(saves || !config.save_model_frequency, "save_model_path", "with save_model_frequency");
    require(saves || !config.resume, "save_model_path", "with resume");
  } else {
    require(!config.restore_model_path.empty(), "restore_model_path", "for inference");
  }
  if (config.command == Command::kEmbed) {
    require(!config.save_embed_path.empty(), "save_embed_path", "for embed");
  }
  if (config.task == TaskKind::kNodeClassification) {
    require(config.num_classes.has_value(), "num_classes", "for node classification");
    require(config.command != Command::kTrain || !config.label_field.empty(), "label_field",
            "to train a classifier");
  }
  parse_fanout(config.fanout, config.num_layers, "fanout");
  parse_fanout(config.eval_fanout, config.num_layers, "eval_fanout");
  parse_features(config.node_feat_name);
  parse_metrics(config.eval_metric, config.task);
  parse_reverse_map(config.reverse_edge_types_map);
  check_outputs(config);
}

}  // namespace squall
