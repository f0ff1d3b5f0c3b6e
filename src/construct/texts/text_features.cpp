#include "construct/texts/text_features.h"

#include <list>

#include "base/text.h"
#include "construct/description/table_sources.h"
#include "construct/texts/embed_column.h"
#include "construct/texts/text_columns.h"
#include "engine/device/device.h"
#include "engine/transformer/load_transformer.h"
#include "text/pretrained/model_files.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

struct OpenModel {
  explicit OpenModel(const ModelName& asked)
      : asked(asked),
        folder(asked),
        files(ModelFiles::read(folder)),
        tokenizer(files.tokenizer()) {}

  /// The weights are fetched only if they are needed.
  const WeightFiles& weights() {
    if (!weight_files) weight_files.emplace(folder, files.architecture());
    return *weight_files;
  }

  ModelName asked;
  ModelFolder folder;
  ModelFiles files;
  Tokenizer tokenizer;
  std::optional<WeightFiles> weight_files;
};

struct PlannedText {
  const FeatureSpec& spec;
  OpenModel& model;
  int64_t length;
  Readout readout;
  /// The transform as it is fitted.
  nlohmann::json record;
};

void record_fingerprint(const char* key, const std::optional<std::string>& earlier,
                        const std::string& found, PlannedText& text) {
  text.record[key] = found;
  if (earlier.value_or(found) == found) return;
  reject(
      "feature {}: {} does not have the {} that this description was fitted with. Name that model, "
      "or remove the key '{}' to make a graph for which models must be trained anew.",
      quote(text.spec.name), quote(text.model.folder.model().name), key, key);
}

PlannedText plan_text(const FeatureSpec& feature, OpenModel& model) {
  const TextSpec& spec = feature.text;
  const auto& [name, revision] = model.folder.model();
  const Architecture architecture = model.files.architecture();
  PlannedText text{feature, model,
                   spec.max_seq_length ? *spec.max_seq_length : model.files.usual_length()};
  if (text.length > architecture.most_tokens()) {
    reject("feature {}: max_seq_length is {}, and {} takes at most {} tokens", quote(feature.name),
           text.length, quote(name), architecture.most_tokens());
  }
  text.record = {
      {"name", name_of(feature.transform)}, {"bert_model", name}, {"max_seq_length", text.length}};
  if (!revision.empty()) text.record["revision"] = revision;
  if (spec.pooling) text.record["pooling"] = kPoolingNames.at(static_cast<size_t>(*spec.pooling));
  record_fingerprint("tokenizer", spec.tokenizer, model.tokenizer.fingerprint(), text);
  if (feature.transform == Transform::kTokens) return text;
  const int64_t width = architecture.width * std::ssize(feature.columns);
  if (width != feature.feature_dim.value_or(width)) {
    reject("feature {} has {} numbers, and its feature_dim says {}", quote(feature.name), width,
           feature.feature_dim.value_or(0));
  }
  text.readout = model.files.choose_readout(spec.pooling, spec.normalize,
                                            model.weights().architecture().has_pooler);
  text.record["pooling"] = kPoolingNames.at(static_cast<size_t>(text.readout.pooling));
  text.record["normalize"] = text.readout.unit_length;
  record_fingerprint("weights", spec.weights, model.weights().fingerprint(), text);
  return text;
}

ColumnData& tokens_of(WholeGraph& graph, const std::string& type, const std::string& feature) {
  const auto nodes = std::ranges::find(graph.nodes, type, &ItemTable::input_name);
  ItemTable& items = nodes != graph.nodes.end()
                         ? static_cast<ItemTable&>(*nodes)
                         : *std::ranges::find(graph.edges, type, &ItemTable::input_name);
  return *std::ranges::find_if(items.columns, [&](const ColumnData& column) {
    return column.info.name == feature && column.info.holds_lists();
  });
}

}  // namespace

struct TextFeatures::State {
  /// Like a table, a folder may be named from the working folder or from the description's.
  OpenModel& open(ModelName name, const fs::path& description) {
    std::error_code unreadable;
    const fs::path beside = description.parent_path() / name.name;
    if (!name.name.empty() && !fs::is_directory(name.name, unreadable) &&
        fs::is_directory(beside, unreadable))
      name.name = beside;
    const auto known = std::ranges::find(models, name, &OpenModel::asked);
    return known != models.end() ? *known : models.emplace_back(name);
  }

  fs::path journal_file;
  std::list<OpenModel> models;
  /// By the names of the type and the feature.
  std::map<std::pair<std::string, std::string>, PlannedText> texts;
  std::unique_ptr<Device> device;
  std::optional<VectorJournal> journal;
};

TextFeatures::TextFeatures(const GraphSpec& spec, DeviceChoice device, fs::path journal_file)
    : state_(new State{std::move(journal_file)}) {
  bool embeds = false;
  for (const auto* tables : {&spec.nodes, &spec.edges}) {
    for (const TableSpec& table : *tables) {
      for (const FeatureSpec& feature : table.features) {
        if (!feature.needs_language_model()) continue;
        state_->texts.emplace(
            std::pair(table.name(), feature.name),
            plan_text(feature, state_->open(feature.text.model, spec.sources->description())));
        embeds = embeds || feature.transform == Transform::kTextVectors;
      }
    }
  }
  if (!embeds && device == DeviceChoice::kCuda)
    reject("--device cuda has no effect without a bert_hf feature");
  Group alone;
  if (embeds) state_->device = choose_device(alone, {device});
}

TextFeatures::~TextFeatures() = default;

std::unique_ptr<ColumnBuilder> TextFeatures::builder(Workspace& workspace, const TableSpec& table,
                                                     const FeatureSpec& feature) const {
  const PlannedText& text = state_->texts.at({table.name(), feature.name});
  return token_column(workspace, feature, text.model.tokenizer, text.length,
                      text.record.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void TextFeatures::embed(Workspace& workspace, WholeGraph& graph) {
  for (const auto& [names, text] : state_->texts) {
    if (text.spec.transform != Transform::kTextVectors) continue;
    workspace.end_step();
    VectorJournal& journal = state_->journal
                                 ? *state_->journal
                                 : state_->journal.emplace(state_->journal_file, /*seconds=*/2);
    const std::string recipe =
        fmt::format("{} {} {} {}", text.model.files.contents.at("config.json"),
                    text.record.at("weights").dump(), text.record.at("pooling").dump(),
                    text.readout.unit_length);
    embed_column(workspace,
                 load_transformer(text.model.weights(), text.readout, state_->device.get()), recipe,
                 journal, text.spec.dtype, tokens_of(graph, names.first, names.second));
  }
}

void TextFeatures::remove_journal() {
  if (state_->journal) state_->journal->discard();
  state_->journal.reset();
}

}  // namespace squall
