// Which language model reads which text. An entry of `node_lm_models` takes the texts that it
// names. For a bare node type, it takes those of the rest that `node_feat_name` lists or, if that
// lists none, all of them. A listed text that no entry takes gets the model that made its tokens.
#include "base/text.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

constexpr const char* kOption = "node_lm_models";

std::vector<EncodedInput> texts_of(const NodeType& type) {
  std::vector<EncodedInput> texts;
  for (int column = 0; column < std::ssize(type.columns); ++column) {
    if (type.columns[column].role == ColumnRole::kTokens)
      texts.push_back({type.columns[column].name, column});
  }
  if (const auto padded = texts.empty() ? padded_text(type) : std::nullopt)
    texts.push_back(*padded);
  return texts;
}

class TextPlanner {
 public:
  explicit TextPlanner(Plan& plan)
      : schema_(plan.manifest.schema),
        spec_(plan.model),
        entries_(parse_language_models(plan.config.text.node_lm_models, kOption)) {}

  /// Gives an entry for each of the spec's language models.
  std::vector<LanguageModelEntry> run() && {
    const std::vector<std::vector<EncodedInput>> listed = spec_.encoded;
    for (const bool named : {true, false}) {
      for (int entry = 0; entry < std::ssize(entries_); ++entry) {
        for (const std::string& word : types_of(entries_[entry])) {
          if (named == (word.find(':') != std::string::npos)) take(entry, word, listed);
        }
      }
    }
    const bool takes_all = spec_.encoder == EncoderKind::kLm && spec_.encoded_types().empty();
    for (int type = 0; type < schema_.num_node_types(); ++type) {
      for (const EncodedInput& text : texts_of(schema_.node_types[type])) {
        if (takes_all && !text.mask) spec_.encoded[type].push_back(text);
      }
      std::ranges::sort(spec_.encoded[type], {}, &EncodedInput::name);
    }
    return number_models();
  }

 private:
  Words types_of(const LanguageModelEntry& entry) const {
    if (!entry.node_types.empty()) return entry.node_types;
    Words names;
    for (const NodeType& type : schema_.node_types) {
      if (!texts_of(type).empty()) names.push_back(type.name);
    }
    return names.empty() ? names_of(schema_.node_types) : names;
  }

  bool is_text(int type, const EncodedInput& input) const {
    return schema_.node_types[type].columns[input.column].role != ColumnRole::kCategories;
  }

  void take(int entry, const std::string& word,
            const std::vector<std::vector<EncodedInput>>& listed) {
    const size_t colon = word.find(':');
    const int type = schema_.node_type(word.substr(0, colon), kOption);
    const std::vector<EncodedInput> all = texts_of(schema_.node_types[type]);
    if (all.empty()) {
      reject("{}: {} has no text. Construct the graph with the transform tokenize_hf.", kOption,
             quote(schema_.node_types[type].name));
    }
    const std::string name = colon == std::string::npos ? "" : word.substr(colon + 1);
    if (!name.empty() && !find_named(all, name))
      reject("{}: {} is not a text. {}", kOption, quote(word), offer_names(name, names_of(all)));
    const bool lists_some =
        std::ranges::any_of(listed[type], [&](auto& input) { return is_text(type, input); });
    std::vector<EncodedInput>& inputs = spec_.encoded[type];
    bool has_taken = false;
    for (const EncodedInput& text : all) {
      if (name.empty() ? lists_some && !find_named(listed[type], text.name) : text.name != name)
        continue;
      const auto place = find_named(inputs, text.name);
      EncodedInput& input = place ? inputs[*place] : inputs.emplace_back(text);
      if (input.language_model) continue;
      input.language_model = entry;
      has_taken = true;
    }
    if (!has_taken) reject("{}: {} is given a second model", kOption, quote(word));
  }

  /// What the graph says of a text's model.
  LanguageModelEntry own_entry(int type, const EncodedInput& text) const {
    const ColumnInfo& column = schema_.node_types[type].columns[text.column];
    const Json transform = text.mask ? Json::object() : parse_json(column.transform, column.name);
    const auto word = [&](const char* key) {
      return transform.contains(key) && transform.at(key).is_string()
                 ? transform.at(key).get<std::string>()
                 : "";
    };
    return {
        .model_name = word("bert_model"), .revision = word("revision"), .pooling = word("pooling")};
  }

  /// Models are numbered by their first texts, so that the order of the entries does not matter.
  std::vector<LanguageModelEntry> number_models() {
    std::vector<LanguageModelEntry> chosen;
    std::map<std::string, int> numbers;
    for (int type = 0; type < schema_.num_node_types(); ++type) {
      for (EncodedInput& input : spec_.encoded[type]) {
        if (!is_text(type, input)) continue;
        const LanguageModelEntry own = own_entry(type, input);
        LanguageModelEntry entry = input.language_model ? entries_[*input.language_model] : own;
        if (entry.pooling.empty()) entry.pooling = own.pooling;
        const std::string identity = fmt::format("{} {} {} {}", input.language_model.value_or(-1),
                                                 entry.model_name, entry.revision, entry.pooling);
        const auto [found, is_new] = numbers.try_emplace(identity, chosen.size());
        input.language_model = found->second;
        if (!is_new) continue;
        spec_.language_models.push_back({.label = schema_.node_types[type].name + ":" + input.name,
                                         .name = {entry.model_name, entry.revision},
                                         .recomputes = entry.gradient_checkpoint});
        chosen.push_back(std::move(entry));
      }
    }
    return chosen;
  }

  const Schema& schema_;
  ModelSpec& spec_;
  std::vector<LanguageModelEntry> entries_;
};

}  // namespace

std::optional<EncodedInput> padded_text(const NodeType& type) {
  const auto ids = find_named(type.columns, "input_ids"),
             masks = find_named(type.columns, "attention_mask");
  const auto mask = masks ? masks : find_named(type.columns, "valid_len");
  if (!ids || !mask || type.columns[*ids].role != ColumnRole::kFeature) return std::nullopt;
  const int64_t width = type.columns[*mask].width;
  if (width != 1 && width != type.columns[*ids].width)
    reject("{}: {} of {} is not as wide as its input_ids", kOption, type.columns[*mask].name,
           quote(type.name));
  return EncodedInput{.name = "input_ids",
                      .column = *ids,
                      .mask = mask,
                      .token_types = find_named(type.columns, "token_type_ids")};
}

void plan_texts(Plan& plan) {
  find_language_models(plan, TextPlanner(plan).run());
  for (std::vector<EncodedInput>& inputs : plan.model.encoded) {
    for (EncodedInput& input : inputs) {
      if (input.language_model)
        input.width = plan.model.language_models[*input.language_model].architecture.width;
    }
  }
}

}  // namespace squall
