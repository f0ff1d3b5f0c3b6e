#include "config/task_config.h"

#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "config/syntax.h"

namespace squall {
namespace {

void declare_common(Options& options, TaskConfig& config) {
  options.section("Any task");
  options.add("batch_size", config.batch_size, kSize, "Targets in a step, for each rank.");
  options.add("global_batch_size", config.global_batch_size, kSize,
              "Targets in a step, over all ranks. Replaces `batch_size`.");
  options.add("eval_batch_size", config.eval_batch_size, kSize,
              "Targets evaluated at once, over all ranks.");
  options
      .add("eval_metric", config.eval_metric,
           "[Metrics](tasks.md#metrics). The first picks the best model.")
      .by_default(
          "`accuracy`, `rmse` or `mrr`; `roc_auc` and `accuracy` with `multilabel`, `mse` for "
          "reconstruction");
  options.add("mask_fields", config.mask_fields,
              "The splits for training, validation and test. null or `none` means that there is no "
              "such split.");
  options.add("task_weight", config.task_weight, kPositive, "Multiplies the task's loss.");
}

void declare_labels(Options& options, TaskConfig& config) {
  options.section("Classification and regression");
  options.add("label_field", config.label_field, "The label column.");
  options.add("num_classes", config.num_classes, {.least = 1, .most = 1 << 24},
              "Labels run from 0 to one less than this.");
  options.add("label_width", config.label_width, kSize, "How many numbers a regression predicts.")
      .by_default("as in the label or the checkpoint");
  options
      .add("positive_class", config.positive_class,
           "The name or number of the class that `precision`, `recall` and the like are about.")
      .by_default("of two classes, 1 or the one that means yes");
  options.add("multilabel", config.multilabel, "A label is a 0 or 1 for each class.");
  options.add("multilabel_weights", config.multilabel_weights,
              "For each class, the weight of its ones.");
  options.add("imbalance_class_weights", config.imbalance_class_weights,
              "For each class, its weight in the loss.");
  options.choice("class_loss_func", config.class_loss_func, {"cross_entropy", "focal"},
                 "Focal loss is for two classes.");
  options.choice("regression_loss_func", config.regression_loss_func, {"mse", "shrinkage"},
                 "The loss.");
  options.add("alpha", config.alpha, {}, "Of focal or shrinkage loss.").by_default("0.25 or 10");
  options
      .add("gamma", config.gamma, kNotNegative,
           "Of focal or shrinkage loss; for links, the margin and the initial scale.")
      .by_default("2, 0.2 or 12");
  options.add("decoder_bias", config.decoder_bias, "Give the decoder a bias.");
  options.add("return_proba", config.return_proba, "Write probabilities rather than classes.");

  options.section("Nodes");
  options.add("target_ntype", config.target_ntype, "The node types that have labels.")
      .by_default("the only type");
  options.add("eval_target_ntype", config.eval_target_ntype, "The one of them to evaluate.")
      .by_default("the first");
  options.add(
      "by_target_ntype", config.by_target_ntype,
      "`type:key=value` for what differs between them. In YAML, give such a key a map by type.");
  options
      .add("infer_all_target_nodes", config.infer_all_target_nodes,
           "Predict every target, or if false only those of the test split.")
      .by_default("the test split and, for `infer`, the targets without a label");
  options.add("reconstruct_nfeat_name", config.reconstruct_nfeat_name,
              "For `reconstruct_node_feat`: the feature.");
}

void declare_edges(Options& options, TaskConfig& config) {
  options.section("Edges");
  options
      .add("target_etype", config.target_etype, "The relation that has labels, as `src,rel,dst`.")
      .by_default("the only one");
  options.choice("decoder_type", config.decoder_type,
                 {"DenseBiDecoder", "MLPDecoder", "MLPEFeatEdgeDecoder"}, "The decoder.");
  options.add("num_decoder_basis", config.num_decoder_basis, {.least = 1, .most = 1 << 12},
              "Matrices of `DenseBiDecoder`.");
  options.add("decoder_edge_feat", config.decoder_edge_feat,
              "For `MLPEFeatEdgeDecoder`: `feat`, or `src,rel,dst:feat1,feat2`.");
  options.choice("decoder_norm", config.decoder_norm, {kNormNames.begin(), kNormNames.end()},
                 "For `MLPEFeatEdgeDecoder`.");
  options.add("num_ffn_layers_in_decoder", config.num_ffn_layers_in_decoder, kLayerCount,
              "Further layers in the two MLP decoders.");
  options.add("remove_target_edge_type", config.remove_target_edge_type,
              "Pass no messages on that relation or its reverse.");
  options.add("exclude_training_targets", config.exclude_training_targets,
              "For edges and links: keep a batch's edges and their reverses out of its samples.");
  options.add("reverse_edge_types_map", config.reverse_edge_types_map,
              "`src,rel,reverse,dst` for each reverse relation that came in the tables. Those from "
              "`--add-reverse-edges` are known.");
  options.add("reconstruct_efeat_name", config.reconstruct_efeat_name,
              "For `reconstruct_edge_feat`: the feature.");
}

/// An old spelling of two values of `lp_decoder_type`, so whichever is given later wins.
void declare_use_dot_product(Options& options, LinkDecoder& decoder) {
  const auto uses = std::make_shared<std::optional<bool>>();
  Option& option = options.add("use_dot_product", *uses,
                               "The old way to set `lp_decoder_type` to `dot_product`.");
  option.assign = [uses, &decoder, read = option.assign](const Words& values) {
    read(values);
    if (uses->value_or(false)) {
      decoder = LinkDecoder::kDotProduct;
    } else if (decoder == LinkDecoder::kDotProduct) {
      decoder = LinkDecoder::kDistMult;
    }
  };
}

void declare_link_training(Options& options, TaskConfig& config) {
  options.section("Link prediction");
  options.add("train_etype", config.train_etype, "Relations to train on, each `src,rel,dst`.")
      .by_default("all but the reverses of those with splits");
  options.choice("lp_decoder_type", config.lp_decoder_type,
                 {"distmult", "dot_product", "rotate", "transe_l1", "transe_l2"}, "The score.");
  declare_use_dot_product(options, config.lp_decoder_type);
  options.choice("lp_loss_func", config.lp_loss_func, {"cross_entropy", "contrastive", "bpr"},
                 "The loss.");
  options
      .add("contrastive_loss_temperature", config.contrastive_loss_temperature, kPositive,
           "Divides the scores in contrastive loss.")
      .by_default("1");
  options.add(
      "adversarial_temperature", config.adversarial_temperature, kNotNegative,
      "With cross entropy, weigh an edge's negatives by the softmax of this times their scores.");
  options.choice("lp_embed_normalizer", config.lp_embed_normalizer, {"auto", "none", "l2_norm"},
                 "Scale embeddings to length 1. auto does so for contrastive loss.");
  options.add("lp_edge_weight_for_loss", config.lp_edge_weight_for_loss,
              "The column of the edges' weights: `feat`, or `src,rel,dst:feat` for each.");
  options.choice(
      "train_negative_sampler", config.train_negative_sampler,
      {"uniform", "joint", "inbatch_joint", "localuniform", "localjoint", "all_etype_uniform",
       "all_etype_joint", "fast_uniform", "fast_joint", "fast_localuniform", "fast_localjoint"},
      "How to draw [negatives](tasks.md#link-prediction).");
  options.add("num_negative_edges", config.num_negative_edges, {.least = 1, .most = 1 << 16},
              "Negatives for each training edge.");
  options.add("replace_both_ends", config.replace_both_ends,
              "For half of the edges, negatives replace the source.");
  options.add("train_etypes_negative_dstnode", config.train_etypes_negative_dstnode,
              "The column of hard negatives: `feat`, or `src,rel,dst:feat` for each.");
  options
      .add("num_train_hard_negatives", config.num_train_hard_negatives,
           "How many of them to use: `N`, or `src,rel,dst:N` for each.")
      .by_default("as many as fit");
}

void declare_link_evaluation(Options& options, TaskConfig& config) {
  options.add("eval_etype", config.eval_etype, "Relations to evaluate.").by_default("all");
  options.choice("eval_negative_sampler", config.eval_negative_sampler,
                 {"uniform", "joint", "filtered"},
                 "Draw candidates for each edge or for each batch, or take all nodes but those of "
                 "known edges.");
  options.add("num_negative_edges_eval", config.num_negative_edges_eval,
              {.least = 1, .most = 1 << 20},
              "An edge is ranked among this many other sources and as many other destinations.");
  options.add(
      "eval_etypes_negative_dstnode", config.eval_etypes_negative_dstnode,
      "Instead, among the destinations in this column: `feat`, or `src,rel,dst:feat` for each.");
  options.add("fixed_test_size", config.fixed_test_size, kSize,
              "In training, evaluate at most this many edges of each relation and split.");
  options.add("report_eval_per_type", config.report_eval_per_type,
              "Also give each relation's metrics.");
  options.add("model_select_etype", config.model_select_etype,
              "The relation whose metric picks the best model.");
}

void check_classes(const TaskConfig& config) {
  require_option(config.num_classes.has_value(), "num_classes", "for classification");
  const int64_t classes = config.num_classes.value_or(0);
  const bool focal = config.class_loss_func == ClassLoss::kFocal;
  if (focal && (classes > 2 || config.multilabel))
    reject("class_loss_func: focal loss is for one label of two classes");
  if (!focal && classes == 1) reject("num_classes: '1' is too small; it must be at least 2");
  if (!config.multilabel && !config.multilabel_weights.empty())
    reject("multilabel_weights needs multilabel");
  if (focal && !config.imbalance_class_weights.empty())
    reject("imbalance_class_weights: focal loss weighs the classes by alpha");
  parse_weights(config.multilabel_weights, classes, "multilabel_weights");
  parse_weights(config.imbalance_class_weights, classes, "imbalance_class_weights");
}

void check_links(const TaskConfig& config) {
  if (config.adversarial_temperature && config.lp_loss_func != LinkLoss::kCrossEntropy) {
    reject("adversarial_temperature needs lp_loss_func cross_entropy");
  }
  if (config.contrastive_loss_temperature.value_or(1) != 1 &&
      config.lp_loss_func != LinkLoss::kContrastive) {
    reject("contrastive_loss_temperature needs lp_loss_func contrastive");
  }
  if (!config.num_train_hard_negatives.empty() && config.train_etypes_negative_dstnode.empty()) {
    reject("num_train_hard_negatives needs train_etypes_negative_dstnode");
  }
  if (config.eval_negative_sampler == Candidates::kFiltered &&
      !config.eval_etypes_negative_dstnode.empty()) {
    reject("give eval_etypes_negative_dstnode or eval_negative_sampler filtered, not both");
  }
  if (config.gamma == 0.0) reject("gamma must be above 0 for link prediction");
}

}  // namespace

Words task_kind_names() {
  return {"node_classification",   "link_prediction",      "node_regression",
          "edge_classification",   "edge_regression",      "multi_task_learning",
          "reconstruct_node_feat", "reconstruct_edge_feat"};
}

Words task_names() {
  Words names = task_kind_names();
  names.resize(static_cast<size_t>(TaskKind::kMultiTask) + 1);
  return names;
}

bool TaskConfig::on_nodes() const {
  return task == TaskKind::kNodeClassification || task == TaskKind::kNodeRegression ||
         task == TaskKind::kNodeReconstruction;
}

bool TaskConfig::classifies() const {
  return task == TaskKind::kNodeClassification || task == TaskKind::kEdgeClassification;
}

void declare_task_options(Options& options, TaskConfig& config) {
  declare_common(options, config);
  declare_labels(options, config);
  declare_edges(options, config);
  declare_link_training(options, config);
  declare_link_evaluation(options, config);
}

void check_task_config(const TaskConfig& config, bool training) {
  if (config.mask_fields.size() != 3)
    reject(
        "mask_fields: give three names, for training, validation and test. Write none for a split "
        "that the task does not have.");
  if (config.classifies()) check_classes(config);
  if (config.on_links()) check_links(config);
  if (config.reconstructs()) {
    require_option(
        !(config.on_nodes() ? config.reconstruct_nfeat_name : config.reconstruct_efeat_name)
             .empty(),
        config.on_nodes() ? "reconstruct_nfeat_name" : "reconstruct_efeat_name",
        "for reconstruction");
  } else if (!config.on_links()) {
    require_option(!training || !config.label_field.empty(), "label_field", "to train on labels");
  }
  if (!config.on_nodes() && !config.on_links() && !config.reconstructs()) {
    const bool reads_features = config.decoder_type == EdgeDecoder::kMlpWithFeatures;
    require_option(!reads_features || !config.decoder_edge_feat.empty(), "decoder_edge_feat",
                   "for MLPEFeatEdgeDecoder");
    if (config.decoder_type == EdgeDecoder::kDenseBi && config.num_ffn_layers_in_decoder > 0) {
      reject("num_ffn_layers_in_decoder: DenseBiDecoder takes none. Choose MLPDecoder.");
    }
  }
  parse_metrics(config);
  parse_reverse_map(config.reverse_edge_types_map);
}

}  // namespace squall
