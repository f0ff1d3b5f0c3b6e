#include "base/text.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

using enum ColumnRole;

void check_classes(const TaskConfig& config, const ColumnInfo& labels) {
  const int64_t classes = std::max<int64_t>(2, config.num_classes.value_or(0));
  if (config.multilabel && labels.width == 1) {
    reject("multilabel: the label {} is one class in each row. That needs multilabel false.",
           quote(labels.name));
  }
  if (labels.width != (config.multilabel ? classes : 1)) {
    reject(
        "{}: the label {} holds {} numbers in each row. That needs multilabel true and num_classes "
        "{}.",
        config.multilabel ? "num_classes" : "multilabel", quote(labels.name), labels.width,
        labels.width);
  }
  if (config.multilabel) return;
  if (labels.least_class < 0) {
    reject(
        "label_field: {} holds the class {}, and classes run from 0 to {}. If it means no label, "
        "give the label \"missing_values\": [{}] and construct the graph again.",
        quote(labels.name), labels.least_class, classes - 1, labels.least_class);
  }
  if (labels.greatest_class >= classes) {
    reject(
        "num_classes: the label {} holds the class {}, and num_classes {} allows 0 to {}. Set "
        "num_classes to "
        "at least {}.",
        quote(labels.name), labels.greatest_class, classes, classes - 1, labels.greatest_class + 1);
  }
}

LossSpec plan_loss(const TaskConfig& config) {
  using enum LossSpec::Kind;
  LossSpec loss{kMse, config.task_weight};
  if (config.classifies() && config.class_loss_func == ClassLoss::kFocal) {
    return {kFocal, loss.weight, config.alpha.value_or(0.25), config.gamma.value_or(2)};
  }
  if (config.classifies()) {
    loss.kind = config.multilabel ? kMultilabel : kCrossEntropy;
    loss.class_weights =
        parse_weights(config.imbalance_class_weights, config.num_classes.value_or(0), "");
    loss.positive_weights =
        parse_weights(config.multilabel_weights, config.num_classes.value_or(0), "");
  } else if (!config.reconstructs() && config.regression_loss_func == RegressionLoss::kShrinkage) {
    return {kShrinkage, loss.weight, config.alpha.value_or(10), config.gamma.value_or(0.2)};
  }
  return loss;
}

void plan_edge_decoder(const Plan& plan, TaskPlan& task) {
  const TaskConfig& config = task.config;
  const Schema& schema = plan.manifest.schema;
  DecoderSpec& spec = task.decoder;
  constexpr std::array kDecoders = {DecoderKind::kDenseBi, DecoderKind::kMlp,
                                    DecoderKind::kMlpWithFeatures};
  spec.kind = config.reconstructs() ? DecoderKind::kEdgeReconstruction
                                    : kDecoders.at(static_cast<size_t>(config.decoder_type));
  spec.bases = config.num_decoder_basis;
  spec.ffn_layers = config.num_ffn_layers_in_decoder;
  spec.norm = config.decoder_norm;
  spec.relation = task.target;
  spec.relation_removed = config.remove_target_edge_type;
  if (spec.kind != DecoderKind::kMlpWithFeatures) return;
  const Relation& relation = schema.relations[task.target];
  const std::vector<Words> names =
      words_by_relation(config.decoder_edge_feat, schema, {&task.target, 1}, "decoder_edge_feat");
  if (names[task.target].empty())
    reject("decoder_edge_feat names no feature of {}", quote(relation.name));
  for (const std::string& name : names[task.target]) {
    spec.features.push_back(
        find_column(relation, name, {kFeature}, "feature", "decoder_edge_feat"));
  }
  spec.feature_width = feature_width(relation, spec.features);
}

void remove_targets(Plan& plan, TaskPlan& task) {
  const Schema& schema = plan.manifest.schema;
  const Words& names = task.config.target_etype;
  for (size_t i = 0; i < std::max<size_t>(1, names.size()); ++i) {
    for (const Twin& twin :
         plan.twins[i == 0 ? task.target : schema.relation(names[i], "target_etype")]) {
      for (Fanouts* fanouts : {&task.train_fanouts, &task.view.fanouts}) {
        for (std::vector<int64_t>& counts : *fanouts) counts[twin.relation] = 0;
      }
    }
  }
  if (plan.model.layers > 0 &&
      std::ranges::count(task.view.fanouts.back(), 0) == schema.num_relations()) {
    plan.warnings.emplace_back(
        "remove_target_edge_type leaves no relation to pass messages on. Set it to false to use "
        "the graph.");
  }
}

/// A graph for inference may have no `labels`.
int64_t regression_width(const TaskConfig& config, const ColumnInfo* labels) {
  if (labels == nullptr) return config.label_width.value_or(1);
  if (config.reconstructs() || config.label_width.value_or(labels->width) == labels->width)
    return labels->width;
  reject("label_width is {}, and the label {} holds {} numbers in each row",
         config.label_width.value_or(0), quote(labels->name), labels->width);
}

/// Inference goes without labels if it has nothing to compare them with.
void plan_label_column(const Plan& plan, TaskPlan& task) {
  const TaskConfig& config = task.config;
  const ItemType& type = task.target_type(plan.manifest.schema);
  if (config.reconstructs()) {
    task.label_column = find_column(
        type, config.on_nodes() ? config.reconstruct_nfeat_name : config.reconstruct_efeat_name,
        {kFeature}, "feature",
        config.on_nodes() ? "reconstruct_nfeat_name" : "reconstruct_efeat_name");
    return;
  }
  const bool testing = plan.config.command == Command::kInfer && !plan.config.answers() &&
                       !plan.config.no_validation && !config.label_field.empty() &&
                       type.split_count(task.mask(Split::kTest)) > 0;
  if (!plan.trains() && !testing) return;
  if (config.classifies()) {
    task.label_column =
        find_column(type, config.label_field, {kClassLabel}, "class label", "label_field");
    check_classes(config, type.columns[task.label_column.value_or(0)]);
  } else {
    task.label_column =
        find_column(type, config.label_field, {kRegressionLabel, kClassLabel, kFeature}, "column",
                    "label_field");
  }
}

}  // namespace

int find_target(const Schema& schema, const TaskConfig& config) {
  const Words& given = config.on_nodes() ? config.target_ntype : config.target_etype;
  const char* option = config.on_nodes() ? "target_ntype" : "target_etype";
  if (!given.empty())
    return config.on_nodes() ? schema.node_type(given.front(), option)
                             : schema.relation(given.front(), option);
  const Words names = config.on_nodes() ? names_of(schema.node_types) : names_of(schema.relations);
  if (names.size() == 1) return 0;
  reject("{} is required, as the graph has several {}. {}", option,
         config.on_nodes() ? "node types" : "relations", offer_names("", names));
}

void plan_labels(Plan& plan, TaskPlan& task) {
  const TaskConfig& config = task.config;
  const ModelSpec& model = plan.model;
  task.target = find_target(plan.manifest.schema, config);
  const ItemType& type = task.target_type(plan.manifest.schema);
  plan_label_column(plan, task);
  DecoderSpec& spec = task.decoder;
  spec.loss = plan_loss(config);
  spec.regression = !config.classifies();
  spec.bias = config.decoder_bias;
  const auto labels =
      task.label_column ? task.label_column : find_named(type.columns, config.label_field);
  if (spec.regression)
    spec.outputs = regression_width(config, labels ? &type.columns[*labels] : nullptr);
  if (!spec.regression)
    spec.outputs = spec.loss.kind == LossSpec::Kind::kFocal ? 1 : config.num_classes.value_or(0);
  if (!config.on_nodes()) plan_edge_decoder(plan, task);
  if (!config.on_nodes() && config.remove_target_edge_type) remove_targets(plan, task);
  task.view.skip_last_self = config.task == TaskKind::kNodeReconstruction &&
                             model.encoder <= EncoderKind::kRgat &&
                             std::ranges::max(model.row_widths) == 0;

  if (config.on_nodes() && config.target_ntype.empty() && !config.eval_target_ntype.empty())
    plan.manifest.schema.node_type(config.eval_target_ntype, "eval_target_ntype");
  const bool is_evaluated = !config.on_nodes() || config.eval_target_ntype.empty() ||
                            config.target_ntype.empty() ||
                            config.eval_target_ntype == config.target_ntype.front();
  for (const Split split : {Split::kValidation, Split::kTest}) {
    if (task.label_column && is_evaluated)
      task.eval_counts.at(static_cast<size_t>(split)) = type.split_count(task.mask(split));
  }
  if (!plan.trains()) return;
  if (!config.on_nodes() && config.target_etype.size() > 1) {
    reject(
        "target_etype lists {} relations, and a task predicts the labels of one. Give each a task "
        "of its own under multi_task_learning.",
        config.target_etype.size());
  }
  check_split_name(type, task.mask(Split::kTrain));
  if (type.split_count(task.mask(Split::kTrain)) == 0) {
    reject(
        "{} {} has no training {}. Give its labels a split_pct or a custom split, and construct "
        "the graph again.",
        config.on_nodes() ? "node type" : "relation", quote(type.name),
        config.on_nodes() ? "nodes" : "edges");
  }
}

}  // namespace squall
