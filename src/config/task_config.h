#pragma once

#include <optional>
#include <string>

#include "config/model_choices.h"
#include "config/options.h"

namespace squall {

enum class TaskKind : uint8_t {
  kNodeClassification,
  kLinkPrediction,
  kNodeRegression,
  kEdgeClassification,
  kEdgeRegression,
  kMultiTask,
  kNodeReconstruction,
  kEdgeReconstruction
};

/// In the order of TaskKind. The last two are only for multi-task learning.
Words task_kind_names();
/// Those that a job may have.
Words task_names();

enum class ClassLoss : uint8_t { kCrossEntropy, kFocal };
enum class RegressionLoss : uint8_t { kMse, kShrinkage };
enum class EdgeDecoder : uint8_t { kDenseBi, kMlp, kMlpWithFeatures };
enum class LinkDecoder : uint8_t { kDistMult, kDotProduct, kRotatE, kTransEL1, kTransEL2 };
enum class LinkLoss : uint8_t { kCrossEntropy, kContrastive, kBpr };
enum class Normalizer : uint8_t { kByLoss, kNone, kL2 };
enum class Candidates : uint8_t { kUniform, kJoint, kFiltered };

/// Stands in `mask_fields` for a split that the task does not have.
inline constexpr std::string_view kNoSplit = "none";

/// What is learned from the encoder's embeddings. The declarations in task_config.cpp say what each
/// field means.
struct TaskConfig {
  TaskKind task = TaskKind::kNodeClassification;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> global_batch_size;
  int64_t eval_batch_size = 10000;
  Words eval_metric;
  Words mask_fields = {"train_mask", "val_mask", "test_mask"};
  double task_weight = 1;

  std::string label_field;
  std::optional<int64_t> num_classes, label_width;
  std::string positive_class;
  bool multilabel = false;
  Words multilabel_weights;
  Words imbalance_class_weights;
  ClassLoss class_loss_func = ClassLoss::kCrossEntropy;
  RegressionLoss regression_loss_func = RegressionLoss::kMse;
  std::optional<double> alpha;
  std::optional<double> gamma;
  bool decoder_bias = true;
  bool return_proba = true;

  Words target_ntype;
  std::string eval_target_ntype;
  Words by_target_ntype;
  std::optional<bool> infer_all_target_nodes;
  std::string reconstruct_nfeat_name;

  Words target_etype;
  EdgeDecoder decoder_type = EdgeDecoder::kDenseBi;
  int64_t num_decoder_basis = 2;
  Words decoder_edge_feat;
  Norm decoder_norm = Norm::kNone;
  int64_t num_ffn_layers_in_decoder = 0;
  bool remove_target_edge_type = true;
  bool exclude_training_targets = true;
  Words reverse_edge_types_map;
  std::string reconstruct_efeat_name;

  Words train_etype;
  Words eval_etype;
  LinkDecoder lp_decoder_type = LinkDecoder::kDistMult;
  LinkLoss lp_loss_func = LinkLoss::kCrossEntropy;
  std::optional<double> contrastive_loss_temperature;
  std::optional<double> adversarial_temperature;
  Normalizer lp_embed_normalizer = Normalizer::kByLoss;
  Words lp_edge_weight_for_loss;
  NegativeSampler train_negative_sampler = NegativeSampler::kUniform;
  int64_t num_negative_edges = 16;
  bool replace_both_ends = false;
  Words train_etypes_negative_dstnode;
  Words num_train_hard_negatives;
  Candidates eval_negative_sampler = Candidates::kJoint;
  int64_t num_negative_edges_eval = 1000;
  Words eval_etypes_negative_dstnode;
  std::optional<int64_t> fixed_test_size;
  bool report_eval_per_type = false;
  std::string model_select_etype = "all";

  bool on_links() const { return task == TaskKind::kLinkPrediction; }
  bool on_nodes() const;
  bool classifies() const;
  bool reconstructs() const { return task > TaskKind::kMultiTask; }
};

/// All but `task` itself.
void declare_task_options(Options& options, TaskConfig& config);

/// Rejects what is wrong whatever the graph.
void check_task_config(const TaskConfig& config, bool training);

}  // namespace squall
