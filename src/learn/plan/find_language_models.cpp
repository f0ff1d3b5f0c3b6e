// The launcher looks for each language model: in the checkpoint that the job starts from, or else
// in a folder or on Hugging Face. It writes down what it has found, and the ranks plan from that.
#include "base/log.h"
#include "base/text.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"
#include "learn/checkpoint/graphstorm_transforms.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/checkpoint/stored_language_models.h"
#include "learn/plan/planning.h"
#include "text/pretrained/weight_files.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

/// It stands among the labels of the models, each of which has a colon.
constexpr const char* kOnlyText = "restores only text";

/// The checkpoint that has the language models' weights, if any.
struct Origin {
  fs::path checkpoint;
  bool is_foreign = false;
  std::vector<StoredLanguageModel> stored;

  explicit Origin(const Plan& plan) {
    const JobConfig& config = plan.config;
    if (plan.trains() && config.resume) checkpoint = newest_checkpoint(config.save_model_path, "");
    const bool restores =
        !config.restore_model_path.empty() && has_part(plan.restoring.parts, ModelPart::kText);
    if (checkpoint.empty() && restores) checkpoint = find_checkpoint(config.restore_model_path);
    if (checkpoint.empty() && !plan.trains() && !config.restore_model_path.empty())
      reject(
          "restore_model_layers leaves out lm, so the results would not come from the checkpoint's "
          "model. Add it.");
    is_foreign = !checkpoint.empty() && is_graphstorm_checkpoint(checkpoint);
    if (!checkpoint.empty() && !is_foreign) stored = read_language_models(checkpoint);
  }

  /// Whether it has no other weights for the inputs of nodes, as with the `lm` encoder.
  bool has_only_text() const {
    if (is_foreign)
      return std::ranges::count(graphstorm_parts(checkpoint), ModelPart::kNodeInput) == 0;
    return !checkpoint.empty() && read_checkpoint_info(checkpoint)
                                          .record.at("model")
                                          .at("gnn")
                                          .value("model_encoder_type", Json()) == "lm";
  }
};

/// The fingerprint of the tokenizer that made a text, and the model's name, if those are known.
std::pair<Json, Json> maker_of(const Manifest& manifest, const NodeType& type,
                               const EncodedInput& text, const LanguageModelSpec& model) {
  if (!text.mask) {
    const Json transform = parse_json(type.columns[text.column].transform, text.name);
    return {transform.value("tokenizer", Json()), transform.value("bert_model", Json())};
  }
  const std::optional<std::string> name = model_of_padded_tokens(manifest, type);
  if (!name || *name == model.name.name) return {};
  try {
    return {ModelFiles::read(ModelFolder({*name})).tokenizer().fingerprint(), *name};
  } catch (const InputError& error) {
    log_info("note: the tokenizer of {} is not compared with the graph's: {}", model.name.name,
             error.what());
    return {};
  }
}

void check_tokenizer(const Plan& plan, int index, const Tokenizer& tokenizer,
                     const Architecture& architecture) {
  const LanguageModelSpec& model = plan.model.language_models[index];
  for (const int t : plan.model.encoded_types()) {
    const NodeType& type = plan.manifest.schema.node_types[t];
    for (const EncodedInput& text : plan.model.encoded[t]) {
      if (text.language_model != index) continue;
      const auto [fingerprint, maker] = maker_of(plan.manifest, type, text, model);
      if (!fingerprint.is_null() && fingerprint != tokenizer.fingerprint()) {
        reject(
            "the tokenizer of {} does not match the one that made {} of {}, which came from {}. "
            "Use "
            "a model with that tokenizer, or construct the graph with this one.",
            quote(model.name.name), quote(text.name), quote(type.name),
            quote(to_words(maker).at(0)));
      }
      if (const int64_t longest = type.columns[text.column].lists.longest;
          longest > architecture.most_tokens()) {
        reject(
            "{} of {} has up to {} tokens, and {} takes at most {}. Construct the graph with a "
            "lower max_seq_length.",
            quote(text.name), quote(type.name), longest, quote(model.name.name),
            architecture.most_tokens());
      }
    }
  }
}

Json look_for(const Plan& plan, int index, const LanguageModelEntry& entry, const Origin& origin) {
  const LanguageModelSpec& model = plan.model.language_models[index];
  Json found = {{"folder", ""}, {"name", model.name.name}, {"revision", model.name.revision}};
  std::optional<Pooling> pooling = pooling_called(entry.pooling);
  std::optional<bool> unit_length = entry.normalize;
  ModelFiles files;
  bool has_pooler = false;
  if (!origin.checkpoint.empty() && !origin.is_foreign) {
    const auto stored = std::ranges::find(origin.stored, model.label, &StoredLanguageModel::label);
    if (stored == origin.stored.end()) {
      reject(
          "the checkpoint {} has no language model whose first text is {}. Read the texts that it "
          "was trained with, or name the folder that export-lm makes of it in node_lm_models.",
          origin.checkpoint.string(), quote(model.label));
    }
    files = stored->files;
    has_pooler = stored->architecture.has_pooler;
    if (!pooling)
      std::tie(pooling, unit_length) =
          std::pair(stored->readout.pooling, unit_length.value_or(stored->readout.unit_length));
  } else {
    const ModelFolder folder(model.name);
    found = {{"folder", folder.path()},
             {"name", folder.model().name},
             {"revision", folder.model().revision}};
    files = ModelFiles::read(folder);
    // GraphStorm always has a pooler, and takes its output.
    has_pooler =
        origin.is_foreign || WeightFiles(folder, files.architecture()).architecture().has_pooler;
    if (origin.is_foreign && !pooling) pooling = Pooling::kPooler;
    if (origin.is_foreign && !plan.trains() &&
        (pooling != Pooling::kPooler || unit_length.value_or(false))) {
      reject(
          "GraphStorm trained {} on the pooler's output as it is. Leave out pooling and normalize.",
          origin.checkpoint.string());
    }
  }
  const Tokenizer tokenizer = files.tokenizer();
  check_tokenizer(plan, index, tokenizer, files.architecture());
  const Readout readout = files.choose_readout(pooling, unit_length, has_pooler);
  found.update({{"config", files.contents.at("config.json")},
                {"has_pooler", has_pooler},
                {"pooling", readout.pooling},
                {"unit_length", readout.unit_length},
                {"ends", {tokenizer.first_token(), tokenizer.last_token()}}});
  return found;
}

}  // namespace

void find_language_models(Plan& plan, std::span<const LanguageModelEntry> entries) {
  if (entries.empty()) return;
  std::string& text = plan.config.text.found_models;
  Json all = text.empty() ? Json::object() : Json::parse(text);
  std::optional<Origin> origin;
  for (int index = 0; LanguageModelSpec& model : plan.model.language_models) {
    if (!all.contains(model.label))
      all[model.label] =
          look_for(plan, index, entries[index], origin ? *origin : origin.emplace(plan));
    const Json& found = all.at(model.label);
    model.architecture = parse_architecture(found.at("config").get<std::string>(), model.name.name);
    model.architecture.has_pooler = found.at("has_pooler");
    model.readout = {found.at("pooling"), found.at("unit_length")};
    model.ends = found.at("ends");
    model.folder = found.at("folder").get<std::string>();
    model.found = {found.at("name"), found.at("revision")};
    ++index;
  }
  // A GNN may start from the inputs of an `lm` encoder, and its own projections then start afresh.
  ModelParts& parts = plan.restoring.parts;
  if (origin)
    all[kOnlyText] = plan.trains() && !has_part(parts, ModelPart::kGnn) && origin->has_only_text();
  if (plan.trains() && all.value(kOnlyText, false)) {
    for (const ModelPart part : {ModelPart::kNodeInput, ModelPart::kRows})
      parts.at(static_cast<size_t>(part)) = false;
  }
  text = all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace squall
