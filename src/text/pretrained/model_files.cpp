#include "text/pretrained/model_files.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/files/encoding.h"
#include "text/pretrained/tokenizer_files.h"

namespace squall {
namespace {

constexpr std::array kUsualFiles = {"config.json", "tokenizer.json", "tokenizer_config.json",
                                    "special_tokens_map.json", "modules.json"};
constexpr std::array kFilesWithoutTokenizerJson = {"vocab.txt", "vocab.json", "merges.txt",
                                                   "added_tokens.json"};
constexpr std::array kSentenceFiles = {"1_Pooling/config.json", "sentence_bert_config.json",
                                       "config_sentence_transformers.json"};

/// Runs `read`, and says of any fault that it is in this part of the model.
auto reading(const ModelFiles& files, std::string_view part, const auto& read) {
  try {
    return read();
  } catch (const InputError& error) {
    reject("cannot use the {} of {}: {}", part, quote(files.model), error.what());
  } catch (const Json::exception& error) {
    reject("the {} of {} is damaged: {}", part, quote(files.model), json_message(error));
  }
}

void require_certainty(const ModelFiles& files, std::string_view key) {
  if (!files.is_in_doubt) return;
  reject(
      "the cache does not show whether {} has a modules.json or further files that say how it is "
      "meant to be used. Run this once where Hugging Face can be reached, or give {}.",
      quote(files.model), key);
}

[[noreturn]] void reject_own_way(std::string_view what) {
  reject("it has {}, which Squall does not have. Give a pooling, to use the model without that.",
         what);
}

Pooling own_pooling(const Json& config) {
  constexpr std::string_view kPrefix = "pooling_mode_";
  std::vector<std::string> modes;
  for (const auto& item : config.items()) {
    if (item.key() == "pooling_mode") modes.push_back(item.value());
    if (item.key().starts_with(kPrefix) && item.value() == true)
      modes.push_back(item.key().substr(kPrefix.size()));
  }
  const std::string mode = join(modes, " and ");
  if (mode == "mean" || mode == "mean_tokens") return Pooling::kMean;
  if (mode == "cls" || mode == "cls_token") return Pooling::kCls;
  reject_own_way("the pooling " + quote(mode));
}

Readout own_readout(const ModelFiles& files) {
  if (const Json more = files.json("config_sentence_transformers.json");
      more.contains("default_prompt_name") && !more.at("default_prompt_name").is_null()) {
    reject_own_way("a default prompt");
  }
  Readout readout{own_pooling(files.json("1_Pooling/config.json"))};
  for (const Json& module : files.json("modules.json")) {
    const std::string kind = split(module.at("type").get<std::string>(), ".").back();
    if (kind == "Normalize") {
      readout.unit_length = true;
    } else if (kind == "Dense" && module.at("path") == ModelFiles::kPoolerModule) {
      readout.pooling = Pooling::kPooler;
    } else if (kind != "Transformer" && kind != "Pooling") {
      reject_own_way("the module " + quote(kind));
    }
  }
  return readout;
}

}  // namespace

ModelFiles ModelFiles::read(const ModelFolder& folder) {
  ModelFiles files{folder.model().name};
  const auto add = [&](const auto& names) {
    for (const char* name : names) {
      if (files.contents.contains(name)) continue;
      if (const auto path = folder.find(name))
        files.contents[name] = read_text_file(*path, "the model's file");
    }
  };
  files.contents["config.json"] = read_text_file(
      folder.find_any(std::array<std::string, 1>{"config.json"}), "the model's file");
  files.architecture();
  add(kUsualFiles);
  if (!files.contents.contains("tokenizer.json")) add(kFilesWithoutTokenizerJson);
  if (files.contents.contains("modules.json")) add(kSentenceFiles);
  // Other makers publish such a model as a bare encoder, and not with the head that pretrained it.
  const bool may_have_modules =
      files.model.starts_with("sentence-transformers/") ||
      files.json("config.json").value("architectures", Json()).dump().find("For") ==
          std::string::npos;
  files.is_in_doubt =
      files.contents.contains("modules.json")
          ? folder.is_in_doubt(kSentenceFiles[0]) || folder.is_in_doubt(kSentenceFiles[1])
          : may_have_modules && folder.is_in_doubt("modules.json");
  return files;
}

bool ModelFiles::takes(std::string_view file) {
  return std::ranges::count(kUsualFiles, file) + std::ranges::count(kSentenceFiles, file) +
             std::ranges::count(kFilesWithoutTokenizerJson, file) >
         0;
}

Json ModelFiles::json(const std::string& file) const {
  return contents.contains(file) ? parse_json(contents.at(file), file) : Json();
}

Architecture ModelFiles::architecture() const {
  return parse_architecture(contents.contains("config.json") ? contents.at("config.json") : "{}",
                            model);
}

Tokenizer ModelFiles::tokenizer() const {
  const Architecture known = architecture();
  return reading(*this, "tokenizer", [&] {
    Tokenizer tokenizer(describe_tokenizer(*this, known.family));
    if (tokenizer.size() > known.vocabulary) {
      reject("it has {} tokens, and the model has vectors for only {}", tokenizer.size(),
             known.vocabulary);
    }
    return tokenizer;
  });
}

int64_t ModelFiles::usual_length() const {
  require_certainty(*this, "max_seq_length");
  const int64_t most = architecture().most_tokens();
  return reading(*this, "settings", [&] {
    for (const auto& [file, key] : {std::pair("sentence_bert_config.json", "max_seq_length"),
                                    std::pair("tokenizer_config.json", "model_max_length")}) {
      const Json config = json(file);
      if (config.contains(key) && config.at(key).is_number())
        return static_cast<int64_t>(std::clamp<double>(config.at(key), 3, double(most)));
    }
    return most;
  });
}

Readout ModelFiles::choose_readout(std::optional<Pooling> pooling, std::optional<bool> unit_length,
                                   bool has_pooler) const {
  Readout readout{pooling.value_or(has_pooler ? Pooling::kPooler : Pooling::kMean)};
  if (!pooling) require_certainty(*this, "a pooling");

  if (!pooling && contents.contains("modules.json")) {
    readout = reading(*this, "sentence-transformers settings", [&] { return own_readout(*this); });
  } else if (!pooling && !has_pooler) {
    log_info("note: {} has no pooler, so a text's vector is the mean over its tokens", model);
  }
  if (readout.pooling == Pooling::kPooler && !has_pooler)
    reject("the model {} has no weights for a pooler. Give the pooling mean or cls.", quote(model));
  readout.unit_length = unit_length.value_or(readout.unit_length);
  return readout;
}

}  // namespace squall
