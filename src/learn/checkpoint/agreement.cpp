#include "learn/checkpoint/agreement.h"

#include <ranges>
#include "base/text.h"
#include "config/syntax.h"
#include "graph/feature_record.h"
#include "learn/checkpoint/checkpoint_info.h"
#include "learn/models/parameters.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// The first use for which an option must be as it was in training.
Use first_use(const std::string& option) {
  const auto is_one_of = [&](const Words& names) { return std::ranges::count(names, option) > 0; };
  if (is_one_of(
          {"task", "target_ntype", "target_etype", "label_field", "multilabel", "class_loss_func"}))
    return Use::kInfer;
  return is_one_of({"gamma", "lp_embed_normalizer", "remove_target_edge_type"}) ? Use::kEmbed
                                                                                : Use::kFineTune;
}

Words keys_of(const Json& json) {
  Words keys;
  for (const auto& item : json.items()) keys.push_back(item.key());
  return keys;
}

/// In the order in which their weights are stacked.
Words relations_of(const Json& record) {
  const Json& relations = record.at("graph").at("relations");
  Words names = keys_of(relations);
  std::ranges::sort(names, {}, [&](const std::string& name) {
    return relations.at(name).at("index").get<int>();
  });
  return names;
}

/// Unlike `==`, this does not mind the order of keys.
bool same(const Json& one, const Json& other) {
  return nlohmann::json(one) == nlohmann::json(other);
}

std::string show(const Json& json) { return json.is_null() ? "absent" : json.dump(); }

struct Comparison {
  const Json &stored, &wanted;
  Restoring restoring;
  const fs::path& folder;

  bool takes(ModelPart part) const { return has_part(restoring.parts, part); }

  [[noreturn]] void refuse(const std::string& name, const Json& there, const Json& here) const {
    reject(
        "the checkpoint {} holds another model: {} is {} there, and {} with this config. Use the "
        "model options that it was trained with{}.",
        folder.string(), name, show(there), show(here),
        restoring.use < Use::kInfer ? ", or leave that part out of restore_model_layers" : "");
  }

  void relations() const {
    const Json there = relations_of(stored), here = relations_of(wanted);
    if (there == here || (!takes(ModelPart::kGnn) && !takes(ModelPart::kDecoder))) return;
    reject(
        "the checkpoint {} was trained on the relations {}, and this graph has {}. Construct it "
        "with --restore-model-path, and keep a relation without edges as a table without rows.",
        folder.string(), there.dump(), here.dump());
  }

  /// In a graph of one relation, reversed edges join it, and so the names do not show them.
  void added_reverses() const {
    if (!wanted.at("model").at("gnn").contains("num_layers")) return;
    for (const auto& item : wanted.at("graph").at("relations").items()) {
      const Json here = item.value().at("own_reverse");
      const Json there = stored.at("graph")
                             .at("relations")
                             .value(item.key(), Json::object())
                             .value("own_reverse", here);
      if (there == here) continue;
      reject(
          "the checkpoint {} was trained on a graph that was built {} --add-reverse-edges. "
          "Construct this one with --restore-model-path, which builds it in the same way.",
          folder.string(), there == true ? "with" : "without");
    }
  }

  /// An option that only one side lists does not matter to the other's kind of model, and that
  /// difference shows in another option or in the shapes.
  void options_of_part(const Json& there, const Json& here, const std::string& whose,
                       Use use) const {
    for (const auto& item : there.items()) {
      const std::string& option = item.key();
      if (use >= first_use(option) && here.value(option, item.value()) != item.value())
        refuse(option + whose, item.value(), here.at(option));
    }
  }

  void options(Use use) const {
    const Json &there = stored.at("model"), &here = wanted.at("model");
    // The layers come first, because the kind of encoder decides what the other parts hold.
    for (const auto& [name, part] : std::views::reverse(kEncoderParts)) {
      if (takes(part)) options_of_part(there.at(name), here.at(name), "", use);
    }
    if (!takes(ModelPart::kDecoder)) return;
    for (const auto& item : there.at("decoders").items()) {
      options_of_part(item.value(), here.at("decoders").value(item.key(), Json::object()),
                      item.key() == DecoderSpec().scope() ? "" : " of " + quote(item.key()), use);
    }
  }

  void decoders() const {
    const Json there = keys_of(stored.at("model").at("decoders")),
               here = keys_of(wanted.at("model").at("decoders"));
    if (there != here)
      refuse("the list of decoders, from target_ntype or multi_task_learning,", there, here);
  }

  /// These show what no option does, such as a feature that is wider in this graph.
  void shapes() const {
    for (const Json* either : {&stored, &wanted}) {
      for (const std::string& name : keys_of(either->at("parameters"))) {
        const Json there = stored.at("parameters").value(name, Json()),
                   here = wanted.at("parameters").value(name, Json());
        if (there == here || !takes(part_of(name))) continue;
        if (part_of(name) == ModelPart::kDecoder) {
          // Another task may be allowed in itself, and still be why the shapes differ.
          options(Use::kInfer);
          decoders();
        }
        refuse(quote(name), there, here);
      }
    }
  }

  /// Any nodes will do if the rows can be found by raw id. How many of them are new shows when the
  /// rows are loaded.
  void rows() const {
    for (const auto& item : wanted.at("rows").items()) {
      const Json there = stored.at("rows").value(item.key(), Json::object());
      if (restoring.use != Use::kResume && there.contains("raw_ids")) continue;
      const auto agrees = [&](const char* key) {
        return there.value(key, Json()) == item.value().at(key);
      };
      if (agrees("count") && agrees("ids_hash")) continue;
      reject(
          "the checkpoint {} has learnable rows for other {} nodes than this graph's. Construct "
          "the graph from the same ids in the same order{}.",
          folder.string(), quote(item.key()),
          there.contains("raw_ids")
              ? ", or start a new run from its weights with restore_model_path"
              : "");
    }
  }

  /// The graph's name and identity may differ, since those change with its partitions.
  void whole_graph() const {
    for (const char* types : {"node_types", "relations"}) {
      for (const auto& type : stored.at("graph").at(types).items()) {
        const Json here = wanted.at("graph").at(types).value(type.key(), Json::object());
        for (const auto& fact : type.value().items()) {
          if (same(here.value(fact.key(), Json()), fact.value())) continue;
          reject(
              "the checkpoint {} was trained on another graph: {} has the {} {} there, and {} "
              "here. Resume on its own graph, or start a new run from its weights with "
              "restore_model_path.",
              folder.string(), quote(type.key()), fact.key(), fact.value().dump(),
              show(here.value(fact.key(), Json())));
        }
      }
    }
  }
};

}  // namespace

Restoring restoring_of(const JobConfig& config) {
  const ModelParts parts = parse_model_parts(config.restore_model_layers);
  double most_new_share = Restoring().most_new_share;
  if (config.new_nodes != NewNodes::kAuto)
    most_new_share = config.new_nodes == NewNodes::kAllow ? 1 : 0;
  if (config.command == Command::kTrain) return {parts, Use::kFineTune, most_new_share};
  return {parts, config.command == Command::kEmbed ? Use::kEmbed : Use::kInfer, most_new_share};
}

void check_agreement(const Json& stored, const Json& wanted, const Restoring& restoring,
                     const fs::path& folder) {
  const Comparison comparison{stored, wanted, restoring, folder};
  comparison.relations();
  comparison.options(restoring.use);
  if (restoring.use >= Use::kEmbed) comparison.added_reverses();
  // Other categories give other shapes too, and are the better explanation.
  check_features(stored, wanted, folder / kCheckpointInfoFile);
  comparison.shapes();
  if (comparison.takes(ModelPart::kRows)) comparison.rows();
  if (restoring.use == Use::kResume) comparison.whole_graph();
}

void check_main_options(const Json& stored, const JobConfig& config, const fs::path& folder) {
  Json encoder = {{"model_encoder_type", name_of(config.model_encoder_type, kEncoderNames)}};
  if (config.layers() > 0) encoder["num_layers"] = config.layers();
  if (config.hidden_size > 0) encoder["hidden_size"] = config.hidden_size;
  encoder["num_heads"] = config.num_heads;
  Json decoder = {{"task", task_kind_names()[static_cast<size_t>(config.task)]}};
  // Any other name may be a second spelling of the same type, which only the plan can tell.
  const auto add_target = [&](const char* option, const Words& names, const char* types) {
    if (!names.empty() && stored.at("graph").at(types).contains(names.front()))
      decoder[option] = names.front();
  };
  add_target("target_ntype", config.target_ntype, "node_types");
  add_target("target_etype", config.target_etype, "relations");
  if (config.classifies() && config.by_target_ntype.empty()) {
    decoder["class_loss_func"] =
        config.class_loss_func == ClassLoss::kFocal ? "focal" : "cross_entropy";
    decoder["multilabel"] = config.multilabel;
    if (config.num_classes) decoder["num_classes"] = *config.num_classes;
  }
  constexpr std::array kEdgeDecoders = {"DenseBiDecoder", "MLPDecoder", "MLPEFeatEdgeDecoder"};
  decoder["decoder_type"] = kEdgeDecoders.at(static_cast<size_t>(config.decoder_type));
  Json model = {{"decoders", {{DecoderSpec().scope(), decoder}}}};
  for (const std::string& scope : keys_of(stored.at("model").at("decoders"))) {
    if (config.task != TaskKind::kMultiTask) model["decoders"][scope]["task"] = decoder["task"];
  }
  for (const NamedPart& part : kEncoderParts) model[part.name] = encoder;
  const Json wanted = {{"model", model}};
  const Restoring restoring = restoring_of(config);
  Comparison{stored, wanted, restoring, folder}.options(restoring.use);
}

bool has_rows_in_another_order(const Json& stored, const NodeType& type) {
  const Json& rows = stored.at("rows");
  return rows.contains(type.name) && rows.at(type.name).value("ids_hash", Json()) != type.ids_hash;
}

}  // namespace squall
