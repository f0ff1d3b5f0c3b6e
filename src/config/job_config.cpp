#include "config/job_config.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/uris.h"
#include "config/graphstorm_options.h"
#include "config/syntax.h"
#include "config/task_keys.h"
#include "formats/files/files.h"

namespace squall {
namespace {

constexpr Range kCount{.least = 1, .most = 1e12};

Option& add_path_or_uri(Options& options, std::string name, std::filesystem::path& target,
                        std::string help) {
  Option& option = options.add(std::move(name), target, std::move(help));
  option.value_name = kPathOrUri;
  return option;
}

void declare_job(Options& options, JobConfig& config) {
  options.section("Job");
  add_path_or_uri(options, "cf", config.cf, "The YAML config. Flags override its keys.")
      .by_default("outside training, what the checkpoint was trained with");
  options.alias("yaml_config_file", "cf");
  add_path_or_uri(options, "part_config", config.part_config,
                  "The graph's JSON file, from `squall construct`.");
  options
      .choice("task", config.task, task_names(),
              "The task. In YAML, a section of this name sets it.")
      .required();
  options.add(
      "multi_task_learning", config.multi_task_learning,
      "Each task's name, followed by its keys as `key=value`. In YAML, a list of sections.");
  options.add("inference", config.inference, "Run `infer` instead of `train`.");
  options.add("dry_run", config.dry_run,
              "Check the config and any graph, estimate the memory of a host, and stop.");
  options.add("seed", config.seed, {}, "Decides all initial weights, samples and dropout.");
  options.choice("kernels", config.kernels, {"fused", "reference"},
                 "The fast kernels, or the plain ones that they are tested against.");
  options
      .add_bytes("memory_limit", config.memory_limit, 1,
                 "What a host may use, such as 8G. [What does not fit](memory.md) stays on disk.")
      .by_default("what is free in the machine or its container");
  options
      .add("keep_on_disk", config.keep_on_disk,
           "Some of `features`, `graph`, `rows` and `layers`, between commas, which then stay on "
           "disk even if they would fit.")
      .by_default("none");
  options
      .add("scratch_path", config.scratch_path,
           "Where the layers of inference go, learnable rows and packs that stay on disk, and "
           "files from [buckets](object-storage.md).")
      .by_default("`TMPDIR`, or /tmp");
  options
      .add_bytes("cache_size", config.cache_size, 0,
                 "Memory on each host for other hosts' most read features, such as 2G or 0.")
      .by_default("a quarter of them, within a tenth of the memory");
}

void declare_device(Options& options, JobConfig& config) {
  options.section("GPUs");
  options.choice("device", config.device, {"auto", "cpu", "cuda"},
                 "auto takes [GPUs](gpus.md) if every rank has one.");
  options.choice(
      "backend", config.backend, {"auto", "gloo", "nccl"},
      "What sums dense gradients. NCCL needs a GPU for each rank, and auto then takes it.");
  options
      .add_bytes(
          "resident_size", config.resident_size, 0,
          "GPU memory in each rank for learnable rows, edges and features, such as 20G or 0. "
          "With `dry_run`, it shows what would stay there, even without a GPU.")
      .by_default("half of what is free");
  options.choice("feature_precision", config.feature_precision, {"fp32", "fp16"},
                 "Of the features that stay on a GPU.");
  options.choice("compute_precision", config.compute_precision, {"fp32", "bf16"},
                 "Of a GPU's large matrix products.");
}

void declare_inputs(Options& options, JobConfig& config) {
  options.section("Inputs");
  options.add("node_feat_name", config.node_feat_name,
              "`feat` for every node type, or `type:feat1,feat2` for each. A type named twice has "
              "groups of features, "
              "and one left out gets learnable rows.");
  options.add("use_node_embeddings", config.use_node_embeddings,
              "Give types with features learnable rows too.");
  options.choice("input_activate", config.input_activate,
                 {kActivationNames.begin(), kActivationNames.end()},
                 "relu also brings dropout to the inputs.");
  options.add("num_ffn_layers_in_input", config.num_ffn_layers_in_input, kLayerCount,
              "Dense layers after the input's projection.");
  options.add("edge_feat_name", config.edge_feat_name,
              "`src,rel,dst:feat1,feat2` for each relation whose messages carry features.");
  options.choice("edge_feat_mp_op", config.edge_feat_mp_op,
                 {kEdgeOpNames.begin(), kEdgeOpNames.end()},
                 "How a source's state and an edge's combine, in rgcn, rgat and hgt.");
  options.add("construct_feat_ntype", config.construct_feat_ntype,
              "Types whose inputs come from their neighbours' features.");
  options.add("construct_feat_fanout", config.construct_feat_fanout, {.least = -1, .most = 1 << 24},
              "The fanout for that. -1 takes all.");
  options.add("category_embed_size", config.category_embed_size, {.least = 1, .most = 1 << 10},
              "Width of the vector that is learned for each value of a `category_embedding`.");
}

void declare_model(Options& options, JobConfig& config) {
  options.section("Encoder");
  options
      .choice("model_encoder_type", config.model_encoder_type,
              {kEncoderNames.begin(), kEncoderNames.end()}, "The encoder.")

      .required();
  options.add("hidden_size", config.hidden_size, {.least = 1, .most = 1 << 14}, "Layer width.")
      .by_default("required, except for `lm`");
  options.add("num_layers", config.num_layers, kLayerCount, "Layers of messages.")
      .by_default("required for a GNN");
  options
      .add("out_emb_size", config.out_emb_size, {.least = 1, .most = 1 << 14},
           "Width of the last layer, when there are several.")
      .by_default("`hidden_size`");
  options.add("num_bases", config.num_bases, {.least = -1, .most = 1 << 24},
              "Build rgcn's weights from this many matrices. -1 gives each relation its own.");
  options.add("num_heads", config.num_heads, {.least = 1, .most = 1 << 10}, "Heads of attention.");
  options.add("use_self_loop", config.use_self_loop,
              "In rgcn and rgat, add each node's own state in each layer.");
  options.choice("sage_aggregator", config.sage_aggregator,
                 {kAggregatorNames.begin(), kAggregatorNames.end()},
                 "What sage makes of the neighbours.");
  options.add("use_residual", config.use_residual,
              "Add each layer's input to its output, where their widths agree.");
  options.choice("gnn_norm", config.gnn_norm, {kNormNames.begin(), kNormNames.end()},
                 "Batch norm depends on the layout.");
  options.add("num_ffn_layers_in_gnn", config.num_ffn_layers_in_gnn, kLayerCount,
              "Dense layers after each hidden layer.");
  options.add("dropout", config.dropout, {.least = 0, .most = 1, .open_above = true},
              "Share of the states to drop in training.");
}

void declare_training(Options& options, JobConfig& config) {
  options.section("Training");
  options.add("fanout", config.fanout,
              "Neighbours for each relation and node, input layer first: `15,10`, or "
              "`a/r/b:10@b/s/a:5,r:4@s:2`. -1 takes all.");
  options.add("num_epochs", config.num_epochs, {.least = 0, .most = 1e6},
              "Passes over the training targets.");
  options.alias("e", "num_epochs");
  options.add("max_steps", config.max_steps, kCount, "Stop after this many steps.");
  options.add("lr", config.lr, kPositive, "Adam's learning rate.");
  options
      .add("sparse_optimizer_lr", config.sparse_optimizer_lr, kPositive, "That of learnable rows.")
      .by_default("`lr`");
  options.add(
      "input_lr", config.input_lr,
      "`type:input=RATE` for each [input](models.md#inputs) whose encoder has a rate of its own. "
      "`type=RATE` is for a type's learnable rows.");
  options.add("freeze_inputs", config.freeze_inputs,
              "Inputs, named in the same way, whose encoders are not trained.");
  options.add("wd_l2norm", config.wd_l2norm, kNotNegative, "Weight decay of dense parameters.");
  options.add("alpha_l2norm", config.alpha_l2norm, kNotNegative,
              "Add this times the sum of their squares to the loss.");
  options.add("max_grad_norm", config.max_grad_norm, kPositive,
              "Scale their gradient down to this norm.");
  options.add("grad_norm_type", config.grad_norm_type, kPositive, "The power in that norm.");

  options.section("Evaluation");
  options.add("no_validation", config.no_validation, "Evaluate nothing.");
  options.add("allow_leaks", config.allow_leaks,
              "Take the splits and inputs as they are, even if they give away what is scored.");
  options
      .add("eval_fanout", config.eval_fanout,
           "Like `fanout`, for evaluation and inference. Where `fanout` is 0, so is this.")
      .by_default("all neighbours");
  options.add("eval_frequency", config.eval_frequency, kCount,
              "Evaluate every this many steps, as well as after each epoch.");
  options
      .add("use_mini_batch_infer", config.use_mini_batch_infer,
           "Evaluate in sampled batches rather than layer by layer.")
      .by_default("true, except for links");
  options.add("use_early_stop", config.use_early_stop, "Stop when validation no longer improves.");
  options.add("early_stop_burnin_rounds", config.early_stop_burnin_rounds,
              {.least = 0, .most = 1e12}, "First evaluations that do not count.");
  options.add("early_stop_rounds", config.early_stop_rounds, kCount,
              "Evaluations that a new one is compared with.");
  options.choice("early_stop_strategy", config.early_stop_strategy,
                 {"average_increase", "consecutive_increase"},
                 "Stop if it is no better than their mean, or than any of them.");
}

void declare_files(Options& options, JobConfig& config) {
  options.section("Files");
  add_path_or_uri(options, "restore_model_path", config.restore_model_path,
                  "A checkpoint to start from, or a `save_model_path`, whose best one is taken.");
  options
      .add("restore_model_layers", config.restore_model_layers,
           "Some of `node_embed`, `dense_embed`, `sparse_embed`, `lm`, `edge_embed`, `gnn` and "
           "`decoder`, between commas.")
      .by_default("all");
  options.choice("new_nodes", config.new_nodes, {"auto", "allow", "refuse"},
                 "Whether there may be [nodes that the checkpoint lacks](new-data.md). auto "
                 "refuses if they are most of a type.");
  options.add("resume", config.resume,
              "Go on from the newest checkpoint in `save_model_path`, if there is one.");
  options.add(
      "overwrite", config.overwrite,
      "Delete an earlier run's checkpoints, results and metrics, which are otherwise moved aside.");
  add_path_or_uri(options, "save_model_path", config.save_model_path,
                  "Where each epoch's checkpoint goes.")
      .by_default("`model` in `save_embed_path`");
  options.add("save_model_frequency", config.save_model_frequency, kCount,
              "Also save every this many steps.");
  options.add("topk_model_to_save", config.topk_model_to_save, kCount,
              "Keep only this many of the best checkpoints.");
  add_path_or_uri(options, "save_embed_path", config.save_embed_path, "Where embeddings go.");
  add_path_or_uri(options, "save_prediction_path", config.save_prediction_path,
                  "Where predictions go.")
      .by_default("for `infer`, `save_embed_path`");
  options.choice("output_format", config.output_format, {"parquet", "csv"}, "Format of results.");
  options.add("output_chunk_size", config.output_chunk_size, kCount, "Most rows in a result file.");
  options.add("do_nid_remap", config.do_nid_remap,
              "False writes results only as `.pt` files, under the rows of the input tables.");
  options.add("preserve_input", config.preserve_input, "Write those files as well.");
  options.add(
      "task_tracker", config.task_tracker,
      "`tensorboard_task_tracker:FOLDER` writes TensorBoard's event files. The default only logs.");
  add_path_or_uri(options, "metrics_file", config.metrics_file,
                  "Where losses and metrics go, as JSON Lines.");
  options
      .add("symlink_metrics", config.symlink_metrics,
           "For a program that starts the job: a new path at which it finds the metrics. That is a "
           "link to `metrics_file` or, without one, the file itself.")
      .flag_only = true;
  options.choice("logging_level", config.logging_level, {"debug", "info", "warning", "error"},
                 "The least important messages to show.");
  options.add("logging_file", config.logging_file, "A file that gets the messages too.");
  options.add("verbose", config.verbose, "The same as `logging_level` debug.");
}

void add_by_type(TaskConfig task, std::vector<TaskConfig>& tasks) {
  // A file may hold the keys of other tasks, and this one would change how values are written.
  if (!task.classifies()) task.multilabel = false;
  if (!task.on_nodes()) return tasks.push_back(std::move(task));
  const Words types = std::exchange(task.target_ntype, {});
  if (types.size() > kMostTasks)
    reject("target_ntype lists {} node types, and the limit is {}", types.size(), kMostTasks);
  std::map<std::string, Words> own = words_by_type(std::exchange(task.by_target_ntype, {}), types);
  if (types.empty()) return tasks.push_back(std::move(task));
  if (task.eval_target_ntype.empty()) task.eval_target_ntype = types.front();
  if (std::ranges::count(types, task.eval_target_ntype) == 0)
    reject("eval_target_ntype: {} is not among target_ntype", quote(task.eval_target_ntype));
  for (const std::string& type : types) {
    TaskConfig& one = tasks.emplace_back(task);
    apply_task_settings(one, parse_task_words(own[type], "node type " + type));
    one.target_ntype = {type};
  }
}

void check_encoder(const JobConfig& config) {
  using enum EncoderKind;
  const EncoderKind kind = config.model_encoder_type;
  require_option(config.hidden_size > 0 || kind == kLm, "hidden_size",
                 "as the width of the layers");
  if (config.text.lm_encoder_only && kind != kLm && kind != kMlp)
    reject("lm_encoder_only needs the model_encoder_type lm or mlp");
  require_option(config.num_layers > 0 || kind >= kMlp, "num_layers",
                 "for a GNN, and is at least 1");
  if (kind >= kMlp) {
    if (config.edge_feat_name.empty() && config.construct_feat_ntype.empty()) return;
    reject("edge_feat_name and construct_feat_ntype need an encoder that passes messages");
  }
  parse_fanout(config.fanout, config.num_layers, "fanout");
  parse_fanout(config.eval_fanout, config.num_layers, "eval_fanout");
  if (kind == kLightGcn && !(config.edge_feat_name.empty() && config.construct_feat_ntype.empty()))
    reject("lightgcn has only learnable rows, and takes no edge_feat_name or construct_feat_ntype");
  if (kind == kRgcn || kind == kSage || kind == kLightGcn) return;
  for (const int64_t width : {config.hidden_size, config.out_emb_size.value_or(0)}) {
    if (width % config.num_heads != 0)
      reject("num_heads {} does not divide the width {}", config.num_heads, width);
  }
}

void check_outputs(const JobConfig& config) {
  const auto check = [](const std::filesystem::path& folder, std::string_view role) {
    if (!folder.empty()) require_writable_folder(folder, role);
  };
  check(config.save_model_path, "save_model_path");
  check(config.save_embed_path, "save_embed_path");
  check(config.save_prediction_path, config.prediction_option());
  require_local(parse_tracker(config.task_tracker), "the folder of task_tracker");
  check(parse_tracker(config.task_tracker), "task_tracker");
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

std::filesystem::path JobConfig::scratch_folder() const { return scratch_place(scratch_path); }

DiskParts parse_disk_parts(const Words& words) {
  const Words names = {"features", "graph", "rows", "layers"};
  const Words given =
      words.empty() || words == Words{"none"} ? Words() : split(join(words, ","), ",");
  for (const std::string& word : given) {
    if (std::ranges::count(names, word) == 0)
      reject("keep_on_disk: {} is unknown. {}", quote(word), offer_names(word, names));
  }
  const auto has = [&](size_t name) { return std::ranges::count(given, names[name]) > 0; };
  return {has(0), has(1), has(2), has(3)};
}

std::vector<TaskConfig> list_tasks(const JobConfig& config) {
  std::vector<TaskConfig> tasks;
  if (config.task != TaskKind::kMultiTask) add_by_type(config, tasks);
  if (!tasks.empty()) return tasks;
  for (const TaskEntry& entry : parse_task_entries(config.multi_task_learning)) {
    TaskConfig task{.task = entry.kind, .eval_batch_size = config.eval_batch_size};
    apply_task_settings(task, entry.settings);
    if (task.target_ntype.size() > 1)
      reject("multi_task_learning: give each node type a task of its own");
    add_by_type(task, tasks);
  }
  return tasks;
}

void declare_job_options(Options& options, JobConfig& config) {
  declare_job(options, config);
  declare_cluster_options(options, config.cluster);
  declare_device(options, config);
  declare_inputs(options, config);
  declare_model(options, config);
  declare_text_model(options, config.text);
  declare_text_training(options, config.text);
  declare_training(options, config);
  declare_task_options(options, config);
  declare_files(options, config);
  if (config.command == Command::kInfer) declare_pair_options(options, config.answer);
  if (config.command == Command::kRecommend) declare_recommend_options(options, config.answer);
  if (config.command == Command::kServe) declare_serve_options(options, config.answer);
  declare_graphstorm_options(options);
}

bool describes_model(std::string_view option) {
  static const Words kNames = [] {
    JobConfig unused;
    Options options;
    declare_inputs(options, unused);
    declare_model(options, unused);
    declare_text_model(options, unused.text);
    declare_task_options(options, unused);
    Words names = names_of(options.all());
    names.insert(names.end(), {"task", "multi_task_learning", "seed", "fanout", "eval_fanout",
                               "use_mini_batch_infer"});
    return names;
  }();
  return std::ranges::count(kNames, option) > 0;
}

void check_job_config(const JobConfig& config) {
  require_option(config.dry_run || !config.part_config.empty(), "part_config", "to find the graph");
  if (config.command == Command::kTrain) {
    require_option(!config.fanout.empty() || config.layers() == 0, "fanout", "for training");
    require_option(config.lr.has_value(), "lr", "for training");

    require_option(config.num_epochs || config.max_steps, "num_epochs or max_steps",
                   "for training");
    const bool saves = !config.save_model_path.empty() || !config.save_embed_path.empty();
    require_option(saves || !config.save_model_frequency, "save_model_path",
                   "with save_model_frequency");
    require_option(saves || !config.topk_model_to_save, "save_model_path",
                   "with topk_model_to_save");
    require_option(saves || !config.resume, "save_model_path", "with resume");
    if (config.overwrite && config.resume)
      reject("overwrite deletes the run that resume would go on with. Give one of them.");
  }
  if (config.command == Command::kEmbed) {
    require_option(!config.save_embed_path.empty(), "save_embed_path", "for embed");
  }
  if (!config.answer.pairs.empty())
    require_option(!config.save_prediction_path.empty(), "save_prediction_path",
                   "for the scores of pairs");
  if (config.answers() && !config.do_nid_remap)
    reject("do_nid_remap: answers are always under the ids of the input");
  for (const TaskConfig& task : list_tasks(config)) {
    const bool training = config.command == Command::kTrain;
    check_task_config(task, training);
    require_option(!training || task.batch_size || task.global_batch_size || config.batch_size ||
                       config.global_batch_size,
                   "batch_size or global_batch_size", "for training");
  }
  check_encoder(config);
  parse_features(config.node_feat_name, "node_feat_name");
  parse_features(config.edge_feat_name, "edge_feat_name");
  parse_language_models(config.text.node_lm_models, "node_lm_models");
  parse_training_method(config.text.training_method);
  parse_model_parts(config.restore_model_layers);
  parse_disk_parts(config.keep_on_disk);
  check_outputs(config);
}

}  // namespace squall
