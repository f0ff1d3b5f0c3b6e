#include "learn/checkpoint/stored_settings.h"

#include <set>

#include "base/text.h"
#include "config/job_config.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

Words words_of(std::span<const Setting> settings, std::string_view name) {
  const std::vector<Setting> effective = effective_settings(settings);
  const auto index = find_named(effective, name);
  return index ? effective[*index].values : Words();
}

}  // namespace

std::vector<Setting> settings_to_store(std::span<const Setting> settings) {
  std::vector<Setting> kept = effective_settings(settings);
  // The spec has the outcome of these, and the first would override a flag for the second.
  std::erase_if(kept, [](const Setting& setting) {
    return !describes_model(setting.name) || setting.name == "use_dot_product" ||
           setting.name == "lp_decoder_type" || setting.name == "node_lm_models";
  });
  return kept;
}

Words trained_links(const Json& trained) {
  std::set<std::string> names;
  for (const Json& entry : trained) {
    if (entry.is_object() && join(to_words(entry.value("label", Json())), ",").empty())
      names.insert(join(to_words(entry.value("items", Json())), ","));
  }
  return {names.begin(), names.end()};
}

void check_training_flags(const Options& options, const CheckpointInfo& info,
                          std::span<const Setting> given) {
  static const Words kNames = {"fanout",
                               "fixed_test_size",
                               "task_weight",
                               "imbalance_class_weights",
                               "multilabel_weights",
                               "alpha",
                               "regression_loss_func",
                               "exclude_training_targets",
                               "contrastive_loss_temperature",
                               "adversarial_temperature",
                               "lp_edge_weight_for_loss",
                               "train_negative_sampler",
                               "num_negative_edges",
                               "replace_both_ends",
                               "train_etypes_negative_dstnode",
                               "num_train_hard_negatives"};
  if (info.config.empty()) return;
  for (const Setting& flag : effective_settings(given)) {
    if (flag.origin != Setting::Origin::kFlag || std::ranges::count(kNames, flag.name) == 0)
      continue;
    const Option& option = options.all()[find_named(options.all(), flag.name).value_or(0)];
    const std::string value = join(flag.values, ",");
    if (option.is_neutral(flag.values) ||
        same_value(value, join(words_of(info.config, flag.name), ",")))
      continue;
    reject("{} {} would be ignored, as only training uses it. {}", flag.where, quote(value),
           flag.name == "fanout" ? "Inference takes --eval-fanout." : "Leave it out.");
  }
}

std::vector<Setting> stored_settings(const CheckpointInfo& info, const fs::path& folder,
                                     std::span<const Setting> given, const ModelParts& parts) {
  const Words task = words_of(given, "task");
  const auto has = [&](std::string_view name) { return !words_of(given, name).empty(); };
  const bool is_complete =
      has("task") && (has("cf") || (has("model_encoder_type") && has("hidden_size")));
  if (info.config.empty() && task.empty()) {
    reject(
        "--cf is required: the checkpoint {} is of format 1, which does not hold its config. Give "
        "the one that it was trained with.",
        folder.string());
  }
  const bool is_same_task =
      !info.config.empty() &&
      (task.empty() ||
       lower_case(join(task, " ")) == lower_case(join(words_of(info.config, "task"), " ")));

  std::vector<Setting> settings;
  const auto add = [&](const Json& options) {
    for (const auto& item : options.items()) {
      settings.push_back(
          {item.key(), to_words(item.value()),
           fmt::format("{}: {}", (folder / kCheckpointInfoFile).string(), item.key())});
    }
  };
  const Json& model = info.record.at("model");
  for (const auto& [name, part] : kEncoderParts) {
    if (has_part(parts, part) || !is_complete) add(model.at(name));
  }
  // Where there are several decoders, each has its own values, which only the config can tell
  // apart.
  if (is_same_task && model.at("decoders").size() == 1 &&
      (has_part(parts, ModelPart::kDecoder) || !is_complete)) {
    Json decoder = model.at("decoders").front();
    // A config that leaves this out asks for no evaluation.
    decoder.erase("label_field");
    add(decoder);
  }
  // These decide which neighbours the weights were trained on, though the spec lacks them.
  const auto counts = [&](const Setting& setting) {
    return !is_complete || setting.name == "fanout" || setting.name == "reverse_edge_types_map" ||
           setting.name == "construct_feat_fanout" || setting.name == "training_method";
  };
  if (is_same_task) std::ranges::copy_if(info.config, std::back_inserter(settings), counts);
  const Words links = info.run.subject.contains("trained")
                          ? trained_links(info.run.subject.at("trained"))
                          : Words();
  if (is_same_task && !links.empty() && words_of(settings, "task") == Words{"link_prediction"})
    add({{"train_etype", links}});
  // These are two ways to choose the candidates, and the user's way wins.
  std::erase_if(settings, [&](const Setting& setting) {
    return (setting.name == "eval_etypes_negative_dstnode" && has("eval_negative_sampler")) ||
           (setting.name == "eval_negative_sampler" && has("eval_etypes_negative_dstnode"));
  });
  return settings;
}

}  // namespace squall
