#include "text/tokens/tokenizer.h"

#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "text/tokens/unicode.h"

namespace squall {
namespace {

/// The tokens before and after a text.
std::array<TokenId, 2> read_ends(const Json& entry) {  // NOLINT(misc-no-recursion)
  const std::string kind = entry.is_null() ? "none" : entry.at("type").get<std::string>();
  if (kind == "BertProcessing" || kind == "RobertaProcessing")
    return {to_token_id(entry.at("cls").at(1)), to_token_id(entry.at("sep").at(1))};
  if (kind == "Sequence" && !entry.at("processors").empty())
    return read_ends(entry.at("processors").back());
  if (kind != "TemplateProcessing") reject_step("post_processor", kind);
  const Json& parts = entry.at("single");
  const auto id_of = [&](const Json& part) {
    const Json& ids = entry.at("special_tokens").at(part.at("id").get<std::string>()).at("ids");
    if (ids.size() != 1 || part.at("type_id") != 0) reject_step("template", parts);
    return to_token_id(ids.at(0));
  };
  if (parts.size() != 3 || !parts.at(1).contains("Sequence")) reject_step("template", parts);
  return {id_of(parts.at(0).at("SpecialToken")), id_of(parts.at(2).at("SpecialToken"))};
}

}  // namespace

TokenId to_token_id(const Json& number) {
  constexpr int kMostTokens = 1 << 24;
  if (!number.is_number_integer() || number < 0 || number >= kMostTokens)
    reject("it has the token id {}", quote(number.dump()));
  return number;
}

void reject_step(std::string_view what, const Json& kind) {
  reject("it has the {} {}, which Squall does not have", what,
         quote(kind.is_string() ? kind.get<std::string>() : kind.dump()));
}

Tokenizer::Tokenizer(const Json& description) : ends_(read_ends(description.at("post_processor"))) {
  std::string facts = fmt::format("{} {}", ends_[0], ends_[1]);
  normalize_ = make_normalizer(description.at("normalizer"), facts);
  split_ = make_word_splitter(description.at("pre_tokenizer"), facts);
  subwords_ = make_subwords(description.at("model"), facts);
  const Json cutting = description.value("truncation", Json());
  keeps_end_ = !cutting.is_null() && cutting.value("direction", "") == "Left";
  size_ = std::max({subwords_.size, ends_[0] + int64_t{1}, ends_[1] + int64_t{1}});
  std::set<std::string> new_words;
  for (const Json& entry : description.at("added_tokens")) {
    if (entry.value("single_word", false)) reject_step("single_word token", entry.at("content"));
    const bool is_normalized = entry.value("normalized", false);
    const std::string content = entry.at("content");
    Added token{is_normalized ? normalize_(content) : content, to_token_id(entry.at("id")),
                entry.value("lstrip", false), entry.value("rstrip", false)};
    if (token.text.empty()) continue;
    if (token.id >= subwords_.size) new_words.insert(fmt::format("{} {}", token.id, content));
    size_ = std::max<int64_t>(size_, token.id + 1);
    const auto first = static_cast<uint8_t>(token.text.front());
    (is_normalized ? in_normal_text_ : in_given_text_).at(first).push_back(std::move(token));
  }
  for (AddedTokens* tokens : {&in_given_text_, &in_normal_text_}) {
    for (std::vector<Added>& some : *tokens)
      std::ranges::stable_sort(some, std::greater(), [](auto& one) { return one.text.size(); });
  }
  for (const std::string& word : new_words) facts += word;
  fingerprint_ = fmt::format("{:016x}", hash_bytes(std::as_bytes(std::span(facts))));
}

std::vector<Tokenizer::Stretch> Tokenizer::find_added(const AddedTokens& tokens,
                                                      std::string_view text) {
  std::vector<Stretch> stretches;
  for (size_t at = 0; at < text.size();) {
    const std::vector<Added>& some = tokens.at(static_cast<uint8_t>(text[at]));
    const auto found = std::ranges::find_if(
        some, [&](const Added& token) { return text.substr(at).starts_with(token.text); });
    if (found == some.end()) {
      ++at;
      continue;
    }
    std::string_view before = text.substr(0, at);
    if (found->takes_spaces_before) before = unicode::without_trailing_spaces(before);
    if (!before.empty()) stretches.push_back({before});
    stretches.push_back({{}, found->id});
    text.remove_prefix(std::exchange(at, 0) + found->text.size());
    if (found->takes_spaces_after) text = unicode::without_leading_spaces(text);
  }
  if (!text.empty()) stretches.push_back({text});
  return stretches;
}

std::vector<TokenId> Tokenizer::encode(std::string_view text, int64_t most) const {
  std::vector<TokenId> tokens = {first_token()};
  const auto add = [&](const Stretch& stretch) {
    if (stretch.token) return tokens.push_back(*stretch.token);
    for (const std::string& word : split_(stretch.text, tokens.size() == 1)) {
      if (keeps_end_ || std::ssize(tokens) < most) subwords_.split(word, tokens);
    }
  };
  for (const Stretch& given : find_added(in_given_text_, text)) {
    if (given.token) add(given);
    const std::string normal = normalize_(given.text);
    std::ranges::for_each(find_added(in_normal_text_, normal), add);
  }
  const int64_t extra = std::max<int64_t>(0, std::ssize(tokens) + 1 - most);
  const auto cut = keeps_end_ ? tokens.begin() + 1 : tokens.end() - extra;
  tokens.erase(cut, cut + extra);
  tokens.push_back(last_token());
  return tokens;
}

}  // namespace squall
