#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/log.h"
#include "config/cluster_config.h"

namespace squall {

enum class Command : uint8_t { kTrain, kInfer, kEmbed };
enum class TaskKind : uint8_t { kNodeClassification, kLinkPrediction };
enum class EncoderKind : uint8_t { kRgcn };
enum class LinkDecoder : uint8_t { kDistMult, kDotProduct };
enum class NegativeSampler : uint8_t { kUniform, kJoint };
enum class OutputFormat : uint8_t { kParquet, kCsv };
enum class KernelChoice : uint8_t { kFused, kReference };

/// What `train`, `infer` and `embed` are told. The declarations in job_config.cpp say what each
/// field means. An empty path is unset.
struct JobConfig {
  using Path = std::filesystem::path;

  Command command = Command::kTrain;
  Path cf;
  Path part_config;
  TaskKind task = TaskKind::kNodeClassification;
  bool inference = false;
  bool dry_run = false;
  int64_t seed = 0;

  ClusterConfig cluster;
  KernelChoice kernels = KernelChoice::kFused;
  Path scratch_path;

  EncoderKind model_encoder_type = EncoderKind::kRgcn;
  int64_t hidden_size = 0;
  int64_t num_layers = 0;
  std::optional<int64_t> out_emb_size;
  Words node_feat_name;
  bool use_node_embeddings = false;
  int64_t num_bases = -1;
  bool use_self_loop = true;
  double dropout = 0;
  bool decoder_bias = true;

  Words fanout;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> global_batch_size;
  std::optional<int64_t> num_epochs;
  std::optional<int64_t> max_steps;
  std::optional<double> lr;
  std::optional<double> sparse_optimizer_lr;
  double wd_l2norm = 0;

  bool no_validation = false;
  Words eval_metric;
  Words eval_fanout;
  int64_t eval_batch_size = 10000;
  std::optional<int64_t> eval_frequency;
  std::optional<bool> use_mini_batch_infer;

  std::string target_ntype;
  std::string label_field;
  std::optional<int64_t> num_classes;
  bool infer_all_target_nodes = false;
  bool return_proba = true;

  Words train_etype;
  Words eval_etype;
  LinkDecoder lp_decoder_type = LinkDecoder::kDistMult;
  std::optional<bool> use_dot_product;
  double gamma = 12;
  NegativeSampler train_negative_sampler = NegativeSampler::kUniform;
  int64_t num_negative_edges = 16;
  NegativeSampler eval_negative_sampler = NegativeSampler::kJoint;
  int64_t num_negative_edges_eval = 1000;
  bool exclude_training_targets = true;
  Words reverse_edge_types_map;

  Path restore_model_path;
  bool resume = false;
  Path save_model_path;
  std::optional<int64_t> save_model_frequency;
  Path save_embed_path;
  Path save_prediction_path;
  OutputFormat output_format = OutputFormat::kParquet;
  int64_t output_chunk_size = 100000;
  Path metrics_file;
  LogLevel logging_level = LogLevel::kInfo;
  Path logging_file;
  bool verbose = false;

  Path scratch_folder() const;
  LogLevel log_level() const { return verbose ? LogLevel::kDebug : logging_level; }
};

/// Every task that GraphStorm has. The first ones are TaskKind's.
Words task_names();

void declare_job_options(Options& options, JobConfig& config);

/// Rejects what is wrong whatever the graph.
void check_job_config(const JobConfig& config);

}  // namespace squall
