// `init`: a first config for a graph, from its labels, splits and features.
#include <bit>
#include <map>

#include "base/text.h"
#include "base/uris.h"
#include "cli/commands.h"
#include "formats/files/encoding.h"
#include "formats/files/files.h"
#include "formats/files/json.h"
#include "graph/graph_source.h"
#include "graph/manifest.h"
#include "learn/checkpoint/graphstorm_transforms.h"
#include "learn/plan/label_sets.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {
namespace fs = std::filesystem;

struct InitOptions {
  fs::path part_config, output;
  std::string task, target, label_field;
  Words mask_fields;
};

/// Something that the graph could be trained for.
struct Target {
  std::string task;
  const ItemType* type;
  /// Null for links.
  const ColumnInfo* label;
  /// The sets of splits that may be its own. Links need none.
  std::vector<Words> split_sets;

  int64_t items() const {
    return split_sets.empty() ? type->count() : type->split_count(split_sets[0][0]);
  }
  /// Those that choose it.
  std::string flags() const {
    return "--task " + task + " --target " + shell_line({type->name}) +
           (label != nullptr ? " --label-field " + shell_line({label->name}) : "");
  }
};

/// The likeliest comes first. `chosen` are the splits that the user named, if any.
std::vector<Target> find_targets(const Manifest& manifest, const Words& chosen) {
  const Schema& schema = manifest.schema;
  const LabelSets sets(manifest);
  const auto splits_of = [&](const ItemType& type, const ColumnInfo* label) {
    if (chosen.empty()) return sets.splits_of(type, label);
    return find_named(type.splits, chosen[0]) ? std::vector<Words>{chosen} : std::vector<Words>();
  };
  std::vector<Target> targets;
  const auto add_labels = [&](const ItemType& type, const std::string& items) {
    for (const ColumnInfo& column : type.columns) {
      const bool classifies = column.role == ColumnRole::kClassLabel;
      if (!classifies && column.role != ColumnRole::kRegressionLabel) continue;
      const Target target{items + (classifies ? "_classification" : "_regression"), &type, &column,
                          splits_of(type, &column)};
      if (!target.split_sets.empty()) targets.push_back(target);
    }
  };
  for (const NodeType& type : schema.node_types) add_labels(type, "node");
  for (const Relation& relation : schema.relations) add_labels(relation, "edge");
  const bool any_split = std::ranges::any_of(
      schema.relations, [](const Relation& relation) { return !relation.splits.empty(); });
  for (const Relation& relation : schema.relations) {
    const Target target{"link_prediction", &relation, nullptr, splits_of(relation, nullptr)};
    if (any_split || !chosen.empty() ? !target.split_sets.empty() : relation.input_count > 0)
      targets.push_back(target);
  }
  std::erase_if(targets, [&](const Target& target) { return target.items() == 0; });
  return targets;
}

/// The flags for the first few targets of each task, a line each.
Words offers(std::span<const Target> targets) {
  constexpr int kMostOfTask = 8;
  std::map<std::string, int> counts;
  Words lines;
  for (const Target& target : targets) {
    const std::string flags = target.flags();
    if (flags.find_first_of("\r\n") == std::string::npos && ++counts[target.task] <= kMostOfTask)
      lines.push_back(flags);
  }
  return lines;
}

/// JSON is YAML too.
std::string key(std::string_view name, const Json& value, std::string_view comment = {}) {
  return (comment.empty() ? "" : fmt::format("    # {}\n", comment)) +
         fmt::format("    {}: {}\n", name, value.dump());
}

/// GraphStorm stores tokens as plain features, which mean nothing as numbers.
bool is_padded_text(const NodeType& type, const ColumnInfo& column) {
  const Words names = {"input_ids", "attention_mask", "token_type_ids", "valid_len"};
  return padded_text(type) && std::ranges::count(names, column.name) > 0;
}

/// The section about texts that a language model reads in training, if the graph has any.
std::string text_keys(const Manifest& manifest) {
  std::string text;
  Words models;
  bool has_texts = false;
  for (const NodeType& type : manifest.schema.node_types) {
    has_texts =
        has_texts || std::ranges::count(type.columns, ColumnRole::kTokens, &ColumnInfo::role) > 0;
    if (!padded_text(type)) continue;
    if (const auto name = model_of_padded_tokens(manifest, type)) {
      models.insert(models.end(),
                    {"model_name=" + *name, "node_types=" + type.name + ":input_ids"});
    } else {
      text += fmt::format("    # To use the input_ids of {}, name their model in node_lm_models.\n",
                          quote(type.name));
    }
  }
  if (!models.empty()) text += key("node_lm_models", models);
  if (has_texts || !models.empty()) {
    text +=
        key("lm_train_nodes", 0,
            "0 keeps the language model frozen. -1 tunes it, which wants a GPU or a small fanout.");
    text += key("lm_tune_lr", 2e-5);
  }
  return text.empty() ? "" : "  text:\n" + text;
}

/// All but those that were made from the target's label.
Words features_of(const Schema& schema, const Target& target) {
  Words features;
  for (const NodeType& type : schema.node_types) {
    Words names;
    for (const ColumnInfo& column : type.columns) {
      if (target.label != nullptr && gives_away(type, column, *target.type, target.label->name))
        continue;
      if (column.is_input() && !is_padded_text(type, column) &&
          column.name.find_first_of(",:") == std::string::npos)
        names.push_back(column.name);
    }
    if (!names.empty()) features.push_back(type.name + ":" + join(names, ","));
  }
  return features;
}

const Relation& relation_of(const Schema& schema, const Target& target) {
  return schema.relations[schema.relation(target.type->name, "target")];
}

/// Links from one type to another, such as from users to items, are what is recommended.
bool recommends(const Schema& schema, const Target& target) {
  if (target.label != nullptr) return false;
  return relation_of(schema, target).source_type != relation_of(schema, target).dest_type;
}

bool has_validation(const Target& target) {
  return !target.split_sets.empty() && target.split_sets[0].size() > 1 &&
         target.type->split_count(target.split_sets[0][1]) > 0;
}

std::string recommender_task_keys(const Schema& schema, const Target& target) {
  const int64_t dests = schema.node_types[relation_of(schema, target).dest_type].count();
  const bool is_large = target.type->count() - target.items() > 1'000'000;
  return key("lp_decoder_type", "dot_product") +
         key("lp_loss_func", "contrastive",
             "A softmax over cosines, which pushes the best wrong items down.") +
         key("contrastive_loss_temperature", dests < 10'000 ? 0.15 : 0.12,
             "Lower tells more items apart, and overfits sooner.") +
         key("train_negative_sampler", "joint", "The edges of a batch share their negatives.") +
         key("num_negative_edges", 256) + key("exclude_training_targets", false) +
         key("eval_metric", Words{"recall_at_20", "ndcg_at_20"},
             "Each source's list of its best, among all that it has no edge to.") +
         (is_large ? key("fixed_test_size", 100'000, "Training scores a sample. infer scores all.")
                   : "");
}

/// The sections on inputs, the model and training.
std::string recommender_keys(const Manifest& manifest, const Target& target) {
  const Words features = features_of(manifest.schema, target);
  std::string text;
  if (!features.empty())
    text +=
        "    # To use features too, choose the encoder rgcn, and add:\n    # use_node_embeddings: "
        "true\n    # node_feat_name: " +
        Json(features).dump() + "\n";
  text += "  model:\n" + key("model_encoder_type", "lightgcn",
                             "A learnable row for each node, smoothed over the graph.");
  text += key("num_layers", 2) + key("hidden_size", 64) + "  training:\n";

  text += key("fanout", "10,10",
              "Neighbours for each relation and layer, from the input side. -1 takes all.");
  const auto batch =
      std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(target.items() / 16, 16, 16384)));
  text += key("global_batch_size", batch,
              fmt::format("For all ranks together, of the {} training items.", target.items()));
  text += key("num_epochs", 20) + key("lr", 0.3);
  if (has_validation(target)) text += key("use_early_stop", true);
  return text;
}

/// The same for any other target.
std::string usual_keys(const Manifest& manifest, const Target& target) {
  const auto batch =
      std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(target.items() / 8, 16, 1024)));
  std::string text = key("node_feat_name", features_of(manifest.schema, target),
                         "type:feature,feature. A type that is left out gets learnable rows.");
  text += text_keys(manifest) + "  model:\n" +
          key("model_encoder_type", "rgcn",
              "Or rgat or hgt; with one node type and relation, also sage, gat or gatv2.");
  text += key("num_layers", 2) + key("hidden_size", 64) + key("dropout", 0.2);
  text += "  training:\n" +
          key("fanout", "10,10",
              "Neighbours for each relation and layer, from the input side. -1 takes all.");
  text += key("eval_fanout", "20,20");
  text += key("global_batch_size", batch,
              fmt::format("For all ranks together, of the {} training items.", target.items()));
  text += key("num_epochs", 10) + key("lr", 0.005);

  return text;
}

std::string task_keys(const Schema& schema, const Target& target) {
  const Json name = Words{target.type->name};
  std::string text;
  if (target.label == nullptr)
    text += key("train_etype", name) + (target.split_sets.empty() ? "" : key("eval_etype", name));
  if (recommends(schema, target)) {
    text += recommender_task_keys(schema, target);
  } else if (target.label == nullptr) {
    text += key("lp_decoder_type", "dot_product", "Or distmult, rotate, transe_l1, transe_l2.");
    text += key("train_negative_sampler", "joint", "The edges of a batch share their negatives.");
    text += key("num_negative_edges", 32) + key("num_negative_edges_eval", 100);
  } else if (target.task.starts_with("node")) {
    text += key("target_ntype", target.type->name) + key("label_field", target.label->name);
  } else {
    text += key("target_etype", name) + key("label_field", target.label->name);
    text += key("remove_target_edge_type", false,
                "These edges carry messages too, but never in their own batch.");
  }
  if (target.task.ends_with("classification")) {
    const ColumnInfo& label = *target.label;
    const int64_t classes = std::max<int64_t>(2, label.num_classes());
    text += key("num_classes", label.width > 1 ? label.width : classes,
                label.class_names.empty() ? "" : "The classes are " + list_classes(label) + ".");
    if (label.width > 1) text += key("multilabel", true);
  }
  if (target.split_sets.size() > 1) {
    Words sets;
    for (const Words& names : target.split_sets) sets.push_back(shell_line(names));
    reject(
        "{} has several sets of splits, and the graph does not say which is this task's. Give "
        "--mask-fields {}.",
        quote(target.type->name), join(sets, " or "));
  }
  if (!target.split_sets.empty())
    text +=
        key("mask_fields", target.split_sets[0], "The splits for training, validation and test.");
  return text;
}

std::string config_text(const Manifest& manifest, const Target& target,
                        std::span<const Target> all) {
  std::string text = fmt::format(
      "# A first config for the graph {}. Run it with: squall train --cf THIS_FILE\n"
      "# A flag overrides any key, and `squall train --help` lists them all.\n",
      quote(manifest.name));
  if (all.size() > 1) text += "# For another task, run squall init with:\n";
  for (const std::string& flags : offers(all)) {
    if (flags != target.flags()) text += "#   " + flags + "\n";
  }
  text += "version: 1.0\ngsf:\n  input:\n" +
          key("part_config", is_uri(manifest.path)
                                 ? manifest.path.string()
                                 : fs::absolute(manifest.path).lexically_normal().string());
  text += (recommends(manifest.schema, target) ? recommender_keys : usual_keys)(manifest, target);
  text +=
      "  # output:\n  #   save_model_path: model\n  #   save_prediction_path: predictions\n"
      "  #   metrics_file: metrics.jsonl    # for squall report\n";
  return text + fmt::format("  {}:\n", target.task) + task_keys(manifest.schema, target);
}

void declare_init(Options& options, InitOptions& values) {
  options.add("part_config", values.part_config, "The graph's JSON file.").required().value_name =
      kPathOrUri;
  options.add("output", values.output, "A new file for the config.").by_default("standard output");
  options.add("task", values.task, "Such as `link_prediction`.")
      .by_default("the first that the graph allows");
  options.add("target", values.target, "The node type or `src,rel,dst`, where there are several.");
  options.add("label_field", values.label_field, "The label to predict, where there are several.");
  options.add("mask_fields", values.mask_fields, "The splits for training, validation and test.")
      .by_default("those that were made with the label");
}

void run_init(const InitOptions& options) {
  const Manifest manifest = peek_at_graph(options.part_config);
  if (!options.mask_fields.empty() && options.mask_fields.size() != 3)
    reject("--mask-fields: give three names, for training, validation and test");
  const std::vector<Target> targets = find_targets(manifest, options.mask_fields);
  for (const Target& target : targets) {
    const std::string label = target.label != nullptr ? target.label->name : "";
    if (!options.task.empty() && options.task != target.task) continue;
    if (!options.target.empty() && options.target != target.type->name &&
        options.target != target.type->input_name)
      continue;
    if (!options.label_field.empty() && options.label_field != label) continue;
    const std::string text = config_text(manifest, target, targets);
    if (options.output.empty()) return fmt::print("{}", text);
    // A script or a notebook may be run again, and nothing is lost by that.
    if (fs::exists(options.output) && read_text_file(options.output, "--output") != text)
      reject("{} exists. Remove it, or name another --output.", options.output.string());
    const fs::path folder = fs::absolute(options.output).parent_path();
    require_writable_folder(folder, "the folder of --output");
    fs::create_directories(folder);
    replace_file(options.output, text);
    return log_info("Train with: squall train --cf {}", shell_line({options.output.string()}));
  }
  if (targets.empty())
    reject(
        "the graph has no labels with a training split, and no edges to predict. If its splits "
        "have unusual names, give them in --mask-fields.");
  reject("the graph has nothing for these flags. It allows: {}", join(offers(targets), "; "));
}

}  // namespace

Invocation init_command() { return simple_command(declare_init, run_init); }

}  // namespace squall
