// A model's tokenizer.json is not the last word: its tokenizer_config.json overrides a few
// settings. An older model has no tokenizer.json, but only the lists that one is made from.
#include "text/pretrained/tokenizer_files.h"

#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace squall {
namespace {

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream input(text);
  for (std::string line; std::getline(input, line);)
    lines.push_back(line.ends_with('\r') ? line.substr(0, line.size() - 1) : line);
  return lines;
}

Json as_object(const Json& json) { return json.is_null() ? Json::object() : json; }

Json word_piece_parts(const std::string& lines) {
  Json::object_t vocabulary;
  for (const std::string& line : lines_of(lines)) vocabulary.emplace_back(line, vocabulary.size());
  return {{"normalizer",
           {{"type", "BertNormalizer"},
            {"clean_text", true},
            {"handle_chinese_chars", true},
            {"lowercase", true}}},
          {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
          {"model",
           {{"type", "WordPiece"},
            {"continuing_subword_prefix", "##"},
            {"max_input_chars_per_word", 100},
            {"vocab", vocabulary}}}};
}

Json byte_pair_parts(const ModelFiles& files) {
  std::vector<std::string> merges = lines_of(files.contents.at("merges.txt"));
  std::erase_if(merges, [](auto& line) { return line.empty() || line.starts_with("#version"); });
  return {{"normalizer", nullptr},
          {"pre_tokenizer", {{"type", "ByteLevel"}, {"add_prefix_space", false}}},
          {"model", {{"type", "BPE"}, {"vocab", files.json("vocab.json")}, {"merges", merges}}}};
}

Json from_lists(const ModelFiles& files, Family family, const Json& config) {
  const bool has_pieces = files.contents.contains("vocab.txt");
  if (!has_pieces &&
      !(files.contents.contains("vocab.json") && files.contents.contains("merges.txt"))) {
    reject(
        "it has no tokenizer.json, no vocab.txt and no vocab.json with merges.txt. In "
        "transformers, a tokenizer's save_pretrained writes the first.");
  }
  const std::string kind = config.value("tokenizer_class", "Bert");
  const std::array kinds = {"Bert", "DistilBert", "MPNet", "Roberta"};
  if (std::ranges::none_of(kinds, [&](const std::string& usual) {
        return kind == usual || kind == usual + "Tokenizer" || kind == usual + "TokenizerFast";
      })) {
    reject_step("class", kind);
  }
  Json json =
      has_pieces ? word_piece_parts(files.contents.at("vocab.txt")) : byte_pair_parts(files);
  const Json names = as_object(files.json("special_tokens_map.json")),
             added = as_object(files.json("added_tokens.json"));
  const bool has_brackets = has_pieces && family != Family::kMpnet;
  const auto special = [&](const std::string& key, const char* usual) {
    const Json given = names.value(key, config.value(key, Json(usual)));
    const std::string text = given.is_object() ? given.at("content") : given;
    const Json id = json["model"]["vocab"].value(text, added.value(text, Json()));
    const bool takes_space = key == "mask_token" && !has_brackets;
    if (!id.is_null())
      json["added_tokens"].push_back({{"id", id}, {"content", text}, {"lstrip", takes_space}});
    return Json::array({text, id});
  };
  json["post_processor"] = {{"type", "BertProcessing"},
                            {"cls", special("cls_token", has_brackets ? "[CLS]" : "<s>")},
                            {"sep", special("sep_token", has_brackets ? "[SEP]" : "</s>")}};
  special("pad_token", has_brackets ? "[PAD]" : "<pad>");
  special("mask_token", has_brackets ? "[MASK]" : "<mask>");
  const Json unknown = special("unk_token", has_pieces ? "[UNK]" : "<unk>");
  if (has_pieces) json["model"]["unk_token"] = unknown.at(0);
  for (const auto& item : added.items())
    json["added_tokens"].push_back(
        {{"id", item.value()}, {"content", item.key()}, {"normalized", true}});
  return json;
}

/// Copies a setting into a step of the given kind.
void take_setting(const Json& config, const char* key, Json& step, const char* kind,
                  const char* name) {
  if (config.contains(key) && !step.is_null() && step.at("type") == kind)
    step[name] = config.at(key);
}

}  // namespace

Json describe_tokenizer(const ModelFiles& files, Family family) {
  const Json config = as_object(files.json("tokenizer_config.json"));
  Json json = files.contents.contains("tokenizer.json") ? files.json("tokenizer.json")
                                                        : from_lists(files, family, config);
  for (const auto& [key, name] :
       {std::pair("do_lower_case", "lowercase"), std::pair("strip_accents", "strip_accents"),
        std::pair("tokenize_chinese_chars", "handle_chinese_chars")}) {
    take_setting(config, key, json["normalizer"], "BertNormalizer", name);
  }
  take_setting(config, "add_prefix_space", json["pre_tokenizer"], "ByteLevel", "add_prefix_space");
  if (config.contains("truncation_side"))
    json["truncation"] = {{"direction", config.at("truncation_side") == "left" ? "Left" : "Right"}};
  std::map<int64_t, Json> added;
  for (const Json& token : json["added_tokens"]) added[to_token_id(token.at("id"))] = token;
  const Json listed = config.value("added_tokens_decoder", Json::object());
  for (const auto& item : listed.items()) {
    const int64_t id = parse_integer(item.key()).value_or(-1);
    (added[id] = item.value())["id"] = id;
  }
  json["added_tokens"] = Json::array();
  for (const auto& [id, token] : added) json["added_tokens"].push_back(token);
  if (as_object(files.json("sentence_bert_config.json")).value("do_lower_case", false)) {
    const Json steps = Json::array({Json{{"type", "Lowercase"}}, json["normalizer"]});
    json["normalizer"] = {{"type", "Sequence"}, {"normalizers", steps}};
  }
  return json;
}

}  // namespace squall
