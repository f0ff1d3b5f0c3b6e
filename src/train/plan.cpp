#include "train/plan.h"

#include <algorithm>
#include <numeric>

#include "base/files.h"
#include "base/text.h"
#include "train/checkpoint_info.h"

namespace squall {
namespace {

int find_column(const NodeType& type, const std::string& name, ColumnRole role) {
  const bool is_label = role != ColumnRole::kFeature;
  Words names;
  for (int i = 0; i < std::ssize(type.columns); ++i) {
    if (type.columns[i].role != role) continue;
    if (type.columns[i].name == name) return i;
    names.push_back(type.columns[i].name);
  }
  reject("{}: node type {} has no {} {}. {}", is_label ? "label_field" : "node_feat_name",
         quote(type.name), is_label ? "class label" : "feature", quote(name),
         offer_names(name, names));
}

FeatureColumns plan_features(const JobConfig& config, const Schema& schema) {
  FeatureColumns features(schema.num_node_types());
  for (const FeatureChoice& choice : parse_features(config.node_feat_name)) {
    const int named = choice.node_type ? schema.node_type(*choice.node_type, "node_feat_name") : -1;
    for (int type = 0; type < schema.num_node_types(); ++type) {
      if (named >= 0 && named != type) continue;
      const NodeType& info = schema.node_types[type];
      if (!features[type].empty()) {
        reject(
            "node_feat_name names {} twice, and feature groups are not supported yet. Write "
            "{}:feat1,feat2.",
            quote(info.name), info.name);
      }
      for (const std::string& column : choice.columns) {
        features[type].push_back(find_column(info, column, ColumnRole::kFeature));
      }
    }
  }
  return features;
}

ModelSpec plan_model(const JobConfig& config, const Schema& schema) {
  ModelSpec spec{plan_features(config, schema)};
  for (const std::vector<int>& columns : spec.features) {
    spec.row_widths.push_back(columns.empty() || config.use_node_embeddings ? config.hidden_size
                                                                            : 0);
  }
  spec.layers = static_cast<int>(config.num_layers);
  spec.hidden_size = config.hidden_size;
  spec.out_size =
      spec.layers > 1 ? config.out_emb_size.value_or(spec.hidden_size) : spec.hidden_size;
  spec.bases =
      config.num_bases > 0 && config.num_bases < schema.num_relations() ? config.num_bases : 0;
  spec.self_loop = config.use_self_loop;
  spec.dropout = config.dropout;
  if (config.task == TaskKind::kLinkPrediction) {
    const bool dot =
        config.use_dot_product.value_or(config.lp_decoder_type == LinkDecoder::kDotProduct);
    spec.decoder = dot ? Decoder::kDotProduct : Decoder::kDistMult;
  }
  spec.classes = config.num_classes.value_or(0);
  spec.decoder_bias = config.decoder_bias;
  spec.gamma = config.gamma;
  spec.fused = config.kernels == KernelChoice::kFused;
  return spec;
}

Fanouts plan_fanouts(const Words& words, int64_t layers, const Schema& schema,
                     std::string_view option) {
  constexpr int64_t kUnset = -2;
  Fanouts fanouts;
  for (const auto& [count, by_relation] : parse_fanout(words, layers, option)) {
    auto& counts =
        fanouts.emplace_back(schema.num_relations(), by_relation.empty() ? count : kUnset);
    for (const auto& [name, own] : by_relation) counts[schema.relation(name, option)] = own;
    if (const auto unset = std::ranges::find(counts, kUnset); unset != counts.end()) {
      reject("{}: layer {} leaves out {}. List every relation; 0 takes no neighbours.", option,
             fanouts.size(),
             quote(replace_all(schema.relations[unset - counts.begin()].name, ",", "/")));
    }
  }
  return fanouts;
}

void check_labels(const JobConfig& config, const ColumnInfo& labels, int64_t classes) {
  if (labels.width != 1) {
    reject("label_field: {} holds {} labels for each node, and multilabel is not supported yet",
           quote(labels.name), labels.width);
  }
  if (labels.least_class < 0) {
    reject(
        "label_field: {} holds the class {}, and classes run from 0 to {}. Leave the cell empty "
        "for a node without a label.",
        quote(config.label_field), labels.least_class, classes - 1);
  }
  if (labels.greatest_class >= classes) {
    reject(
        "label_field: {} holds the class {}, and num_classes {} allows 0 to {}. Set num_classes "
        "to at least {}.",
        quote(config.label_field), labels.greatest_class, classes, classes - 1,
        labels.greatest_class + 1);
  }
}

/// Training on all of such a type would train on what its splits hold out.
void check_split_names(const ItemType& type) {
  if (type.splits.empty() || find_named(type.splits, kTrainSplit)) return;
  reject(
      "{} has the splits {}, and training uses only train_mask, val_mask and test_mask. Construct "
      "the graph without mask_field_names.",
      quote(type.name), join(names_of(type.splits), ", "));
}

void plan_nodes(Plan& plan) {
  const JobConfig& config = plan.config;
  const Schema& schema = plan.manifest.schema;
  if (!config.target_ntype.empty()) {
    plan.target_type = schema.node_type(config.target_ntype, "target_ntype");
  } else if (schema.num_node_types() > 1) {
    reject("target_ntype is required, as the graph has several node types. {}",
           offer_names("", names_of(schema.node_types)));
  }
  const NodeType& type = schema.node_types[plan.target_type];
  const bool training = config.command == Command::kTrain;
  const bool testing = config.command == Command::kInfer && !config.no_validation &&
                       !config.label_field.empty() && type.split_count(kTestSplit) > 0;
  if (training || testing) {
    const int column = find_column(type, config.label_field, ColumnRole::kClassLabel);
    check_labels(config, type.columns[column], plan.model.classes);
    plan.label_column = column;
  }
  if (training) check_split_names(type);
  if (training && type.split_count(kTrainSplit) == 0) {
    reject(
        "node type {} has no training nodes. Give its labels a split_pct or a custom split, and "
        "construct the graph again.",
        quote(type.name));
  }
}

std::vector<int> plan_relations(const Words& names, const Schema& schema, std::string_view option) {
  std::vector<int> relations;
  for (int r = 0; r < schema.num_relations(); ++r) {
    const auto is_named = [&](const std::string& name) {
      return schema.relation(name, option) == r;
    };
    if (names.empty() || std::ranges::count_if(names, is_named) > 0) relations.push_back(r);
  }
  return relations;
}

Twins plan_twins(const JobConfig& config, const Schema& schema) {
  std::vector<std::pair<int, int>> pairs;
  for (int r = 0; r < schema.num_relations(); ++r) {
    if (const auto reverse = schema.relations[r].reverse) pairs.emplace_back(r, *reverse);
  }
  for (const auto& [forward, backward] : parse_reverse_map(config.reverse_edge_types_map)) {
    const int first = schema.relation(forward, "reverse_edge_types_map");
    pairs.emplace_back(first, schema.relation(backward, "reverse_edge_types_map"));
  }
  return find_twins(schema.num_relations(), pairs);
}

void plan_links(Plan& plan) {
  const JobConfig& config = plan.config;
  const Schema& schema = plan.manifest.schema;
  plan.train_relations = plan_relations(config.train_etype, schema, "train_etype");
  plan.eval_relations = plan_relations(config.eval_etype, schema, "eval_etype");
  plan.twins = plan_twins(config, schema);
  if (config.use_dot_product)
    plan.warnings.emplace_back(
        "'use_dot_product' is an old spelling, and overrides 'lp_decoder_type'");
  const auto has_split = [&](const Twin& twin) {
    return !schema.relations[twin.relation].splits.empty();
  };
  std::erase_if(plan.train_relations, [&](int r) {
    const Relation& relation = schema.relations[r];
    if (config.command == Command::kTrain) check_split_names(relation);
    if (!relation.splits.empty()) return relation.split_count(kTrainSplit) == 0;
    // Unless it is named, a reverse relation is trained on through the one that has the split.
    return relation.count() == 0 ||
           (config.train_etype.empty() && std::ranges::any_of(plan.twins[r], has_split));
  });
  const bool evaluates = !config.no_validation && config.command != Command::kEmbed;
  if (evaluates && !config.eval_etype.empty() &&
      plan.eval_count(kValidationSplit) + plan.eval_count(kTestSplit) == 0) {
    plan.warnings.push_back(
        fmt::format("nothing is evaluated: eval_etype {} has no validation or test edges",
                    join(config.eval_etype, " ")));
  }
  if (config.command == Command::kTrain && plan.train_relations.empty()) {
    reject(
        "train_etype: none of these relations has training edges. Give one a link_prediction "
        "label with a split, and construct the graph again.");
  }
}

void plan_paths(Plan& plan) {
  JobConfig& config = plan.config;
  if (config.command == Command::kTrain && config.save_model_path.empty() &&
      !config.save_embed_path.empty()) {
    config.save_model_path = config.save_embed_path / "model";
  }
  if (config.command == Command::kInfer && config.save_prediction_path.empty()) {
    config.save_prediction_path = config.save_embed_path;
  }
  if (config.task != TaskKind::kNodeClassification || config.command == Command::kEmbed) {
    if (config.save_prediction_path != config.save_embed_path &&
        !config.save_prediction_path.empty()) {
      plan.warnings.emplace_back("save_prediction_path has no effect: this job predicts no nodes");
    }
    config.save_prediction_path.clear();
  }
  if (config.command == Command::kInfer && plan.eval_count(kTestSplit) == 0 &&
      config.save_embed_path.empty() && config.save_prediction_path.empty()) {
    reject("infer has nothing to evaluate and nothing to write. Give {}.",
           config.task == TaskKind::kLinkPrediction ? "save_embed_path" : "save_prediction_path");
  }
}

void check_training(Plan& plan) {
  const JobConfig& config = plan.config;
  if (!config.no_validation && plan.eval_count(kValidationSplit) == 0) {
    plan.warnings.emplace_back(
        "the targets have no validation split, so the last model counts as the best");
  }
  if (config.num_epochs == 0) plan.warnings.emplace_back("num_epochs is 0, so nothing is trained");
}

}  // namespace

int64_t Plan::eval_count(std::string_view split) const {
  if (config.no_validation || config.command == Command::kEmbed) return 0;
  if (label_column) return manifest.schema.node_types[target_type].split_count(split);
  return std::transform_reduce(
      eval_relations.begin(), eval_relations.end(), int64_t{0}, std::plus(),
      [&](int r) { return manifest.schema.relations[r].split_count(split); });
}

Plan make_plan(JobConfig config) {
  Plan plan{config, read_manifest(config.part_config)};
  const Schema& schema = plan.manifest.schema;
  const bool on_nodes = config.task == TaskKind::kNodeClassification;
  plan.model = plan_model(config, schema);
  plan.evaluate_layerwise = !config.use_mini_batch_infer.value_or(on_nodes);
  plan.train_fanouts = plan_fanouts(config.fanout, config.num_layers, schema, "fanout");
  if (on_nodes && plan.evaluate_layerwise) {
    const Fanouts asked = plan_fanouts(std::exchange(config.eval_fanout, {}), config.num_layers,
                                       schema, "eval_fanout");
    if (asked != plan_fanouts({}, config.num_layers, schema, "")) {
      plan.warnings.emplace_back(
          "eval_fanout has no effect: without use_mini_batch_infer, nodes are classified from all "
          "their neighbours");
    }
  }
  plan.eval_fanouts = plan_fanouts(config.eval_fanout, config.num_layers, schema, "eval_fanout");
  plan.metrics = parse_metrics(config.eval_metric, config.task);
  on_nodes ? plan_nodes(plan) : plan_links(plan);
  plan_paths(plan);
  if (config.command == Command::kTrain) check_training(plan);
  return plan;
}

void check_files(const Plan& plan, bool partitions_here) {
  const JobConfig& config = plan.config;
  for (int part = 0; partitions_here && part < plan.manifest.num_parts; ++part) {
    require_file(plan.manifest.part_file(part), fmt::format("partition {}", part));
  }
  if (config.restore_model_path.empty()) return;
  const std::filesystem::path checkpoint = find_checkpoint(config.restore_model_path);
  check_checkpoint(checkpoint, plan.manifest.schema, plan.model);
  std::error_code error;
  if (config.command == Command::kTrain &&
      std::filesystem::equivalent(checkpoint / "..", config.save_model_path, error)) {
    reject(
        "training would overwrite the checkpoint {} that it starts from. Give another "
        "save_model_path, or go on with --resume instead.",
        checkpoint.string());
  }
}

}  // namespace squall
