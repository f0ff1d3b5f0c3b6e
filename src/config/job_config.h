#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/log.h"
#include "config/answer_config.h"
#include "config/cluster_config.h"
#include "config/device_choices.h"
#include "config/task_config.h"
#include "config/text_config.h"

namespace squall {

enum class Command : uint8_t { kTrain, kInfer, kEmbed, kRecommend, kServe };
inline constexpr std::array<std::string_view, 5> kCommandNames = {"train", "infer", "embed",
                                                                  "recommend", "serve"};

enum class StopStrategy : uint8_t { kAverage, kConsecutive };
enum class OutputFormat : uint8_t { kParquet, kCsv };
enum class KernelChoice : uint8_t { kFused, kReference };
enum class NewNodes : uint8_t { kAuto, kAllow, kRefuse };

/// What `keep_on_disk` names. `graph` is all of it but the features that the encoder reads.
struct DiskParts {
  bool features = false, graph = false, rows = false, layers = false;
};
DiskParts parse_disk_parts(const Words& words);

/// What a job is told. The declarations in job_config.cpp say what each
/// field means. An empty path is unset.
struct JobConfig : TaskConfig {
  using Path = std::filesystem::path;

  Command command = Command::kTrain;
  Path cf;
  Path part_config;
  Words multi_task_learning;
  bool inference = false;
  bool dry_run = false;
  int64_t seed = 0;

  ClusterConfig cluster;
  KernelChoice kernels = KernelChoice::kFused;
  std::optional<int64_t> memory_limit;
  Words keep_on_disk;
  Path scratch_path;
  std::optional<int64_t> cache_size;

  DeviceChoice device = DeviceChoice::kAuto;
  Collectives backend = Collectives::kAuto;
  std::optional<int64_t> resident_size;
  Precision feature_precision = Precision::kFull, compute_precision = Precision::kFull;

  EncoderKind model_encoder_type = EncoderKind::kRgcn;
  int64_t hidden_size = 0;
  int64_t num_layers = 0;
  std::optional<int64_t> out_emb_size;
  Words node_feat_name;
  bool use_node_embeddings = false;
  Activation input_activate = Activation::kNone;
  Words edge_feat_name;
  EdgeOp edge_feat_mp_op = EdgeOp::kConcat;
  Words construct_feat_ntype;
  int64_t construct_feat_fanout = 5;
  int64_t category_embed_size = 32;
  TextConfig text;
  int64_t num_ffn_layers_in_input = 0;
  int64_t num_ffn_layers_in_gnn = 0;
  Norm gnn_norm = Norm::kNone;
  int64_t num_bases = -1;
  int64_t num_heads = 4;
  bool use_self_loop = true;
  Aggregator sage_aggregator = Aggregator::kPool;
  bool use_residual = false;
  double dropout = 0;

  Words fanout;
  std::optional<int64_t> num_epochs;
  std::optional<int64_t> max_steps;
  std::optional<double> lr;
  std::optional<double> sparse_optimizer_lr;
  Words input_lr;
  Words freeze_inputs;
  double wd_l2norm = 0;
  double alpha_l2norm = 0;
  std::optional<double> max_grad_norm;
  double grad_norm_type = 2;

  bool no_validation = false;
  bool allow_leaks = false;
  Words eval_fanout;
  std::optional<int64_t> eval_frequency;
  std::optional<bool> use_mini_batch_infer;
  bool use_early_stop = false;
  int64_t early_stop_burnin_rounds = 0;
  int64_t early_stop_rounds = 3;
  StopStrategy early_stop_strategy = StopStrategy::kAverage;

  Path restore_model_path;
  Words restore_model_layers;
  NewNodes new_nodes = NewNodes::kAuto;
  bool resume = false;
  bool overwrite = false;
  Path save_model_path;
  std::optional<int64_t> save_model_frequency;
  std::optional<int64_t> topk_model_to_save;
  Path save_embed_path;
  Path save_prediction_path;
  OutputFormat output_format = OutputFormat::kParquet;
  int64_t output_chunk_size = 100000;
  bool do_nid_remap = true;
  bool preserve_input = false;
  Path metrics_file;
  Path symlink_metrics;
  std::string task_tracker = "sagemaker_task_tracker";
  LogLevel logging_level = LogLevel::kInfo;
  Path logging_file;
  bool verbose = false;

  AnswerConfig answer;

  /// Of message passing.
  int64_t layers() const { return model_encoder_type < EncoderKind::kMlp ? num_layers : 0; }
  Path scratch_folder() const;
  /// The targets of a step, over all the `ranks`. A task among several may have its own number.
  int64_t global_batch(int ranks) const {
    return global_batch_size.value_or(batch_size.value_or(0) * ranks);
  }
  double row_rate() const { return sparse_optimizer_lr.value_or(lr.value_or(0)); }
  bool writes_results() const { return !save_embed_path.empty() || !save_prediction_path.empty(); }
  /// Whether the job answers for the nodes or pairs that it is asked about.
  bool answers() const { return command >= Command::kRecommend || !answer.pairs.empty(); }
  /// Whether the job may score the splits of its tasks.
  bool evaluates() const { return command != Command::kEmbed && !answers(); }
  /// The option that set `save_prediction_path`.
  const char* prediction_option() const {
    return command == Command::kRecommend ? "output_dir" : "save_prediction_path";
  }
  /// Whether a warning signal makes the job save a checkpoint before it stops.
  bool saves_on_signal() const {
    return command == Command::kTrain && (!save_model_path.empty() || !save_embed_path.empty());
  }
  LogLevel log_level() const { return verbose ? LogLevel::kDebug : logging_level; }
};

/// One for each task and target type.
std::vector<TaskConfig> list_tasks(const JobConfig& config);

/// Some depend on the `command`, which must be set.
void declare_job_options(Options& options, JobConfig& config);

/// Whether an option says what a model is, what it is for or how it is evaluated. Only those are
/// kept in a checkpoint, so a checkpoint can never name a path, a host or a command.
bool describes_model(std::string_view option);

/// Rejects what is wrong whatever the graph.
void check_job_config(const JobConfig& config);

}  // namespace squall
