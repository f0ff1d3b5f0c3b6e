#include <openssl/evp.h>

#include <cstring>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/encoding.h"
#include "text/tokens/steps.h"
#include "text/tokens/unicode.h"

namespace squall {
namespace {

using unicode::Character;

std::string without(std::string_view text, bool (*is_dropped)(char32_t)) {
  std::string kept;
  unicode::for_each(text, [&](Character one) { kept += is_dropped(one.code) ? "" : one.bytes; });
  return kept;
}

struct BertRules {
  bool cleans, spaces_ideographs, lowers, strips_accents;

  std::string operator()(std::string_view text) const {
    constexpr char32_t kReplacement = 0xfffd;
    std::string result;
    unicode::for_each(text, [&](Character one) {
      if (cleans && (one.code == kReplacement || unicode::is_control(one.code))) return;
      const char* margin = spaces_ideographs && unicode::is_ideograph(one.code) ? " " : "";
      result.append(margin).append(cleans && unicode::is_space(one.code) ? " " : one.bytes);
      result.append(margin);
    });
    if (strips_accents)
      result = without(unicode::in_form(unicode::Form::kNfd, result), unicode::is_accent);
    return lowers ? unicode::in_lower_case(result) : result;
  }
};

/// SentencePiece's table of replacements: a double-array trie (Aoe, 1989) whose leaves point into a
/// list of texts.
class CharacterMap {
 public:
  explicit CharacterMap(const std::string& base64) {
    std::string bytes(base64.size(), '\0');
    const int length = EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                                       reinterpret_cast<const uint8_t*>(base64.data()),
                                       static_cast<int>(base64.size()));
    uint32_t trie_bytes = 0;
    if (length >= 4) std::memcpy(&trie_bytes, bytes.data(), 4);
    if (trie_bytes < 4 || std::cmp_greater(trie_bytes, length - 4))
      reject("its precompiled_charsmap is damaged");
    units_.resize(trie_bytes / 4);
    std::memcpy(units_.data(), &bytes[4], units_.size() * 4);
    replacements_ = bytes.substr(4 + trie_bytes);
    if (!is_utf8(replacements_)) reject("its precompiled_charsmap is damaged");
  }

  /// Hugging Face looks a short grapheme up as a whole, and a longer one by its characters.
  std::string operator()(std::string_view text) const {
    constexpr size_t kLongestWhole = 5;
    std::string result;
    while (!text.empty()) {
      const std::string_view grapheme = unicode::first_grapheme(text);
      text.remove_prefix(grapheme.size());
      if (const auto whole = grapheme.size() <= kLongestWhole ? find(grapheme) : std::nullopt) {
        result += *whole;
        continue;
      }
      unicode::for_each(grapheme,
                        [&](Character one) { result += find(one.bytes).value_or(one.bytes); });
    }
    return result;
  }

 private:
  uint32_t unit(size_t place) const { return place < units_.size() ? units_[place] : 0; }
  static size_t offset(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); }

  /// The replacement of the shortest start of the key that has one.
  std::optional<std::string_view> find(std::string_view key) const {
    constexpr uint32_t kIsValue = 1U << 31, kHasLeaf = 0x100;
    size_t place = offset(unit(0));
    for (const uint8_t byte : key) {
      const uint32_t next = unit(place ^= byte);
      if (byte == 0 || (next & (kIsValue | 0xff)) != byte) break;
      place ^= offset(next);
      if ((next & kHasLeaf) == 0) continue;
      const size_t start = unit(place) & ~kIsValue;
      if (start >= replacements_.size() || (replacements_[start] & 0xc0) == 0x80) break;
      return &replacements_[start];
    }
    return std::nullopt;
  }

  std::vector<uint32_t> units_;
  std::string replacements_;
};

TextNormalizer make_bert_rules(const Json& entry, std::string& facts) {
  const bool lowers = entry.at("lowercase");
  const Json accents = entry.value("strip_accents", Json());
  const BertRules rules{entry.at("clean_text"), entry.at("handle_chinese_chars"), lowers,
                        accents.is_null() ? lowers : accents.get<bool>()};
  facts += fmt::format("{} {} {} {}", rules.cleans, rules.spaces_ideographs, rules.lowers,
                       rules.strips_accents);
  return rules;
}

TextNormalizer make_replacement(const Json& entry, std::string& facts) {
  const Json& pattern = entry.at("pattern");
  const std::string to = entry.at("content"), from = pattern.value("String", "");
  facts += pattern.dump() + to;
  if (!from.empty()) return [=](std::string_view text) { return replace_all(text, from, to); };
  if (pattern != Json{{"Regex", " {2,}"}}) reject_step("pattern", pattern);
  return [=](std::string_view text) {
    std::string result;
    for (size_t run = 0; (run = text.find("  ")) != std::string_view::npos;) {
      result.append(text.substr(0, run)).append(to);
      text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ', run)));
    }
    return result.append(text);
  };
}

TextNormalizer make_stripping(const Json& entry, std::string& facts) {
  const bool left = entry.at("strip_left"), right = entry.at("strip_right");
  facts += fmt::format("{} {}", left, right);
  return [=](std::string_view text) {
    if (left) text = unicode::without_leading_spaces(text);
    return std::string(right ? unicode::without_trailing_spaces(text) : text);
  };
}

}  // namespace

TextNormalizer make_normalizer(const Json& entry,
                               std::string& facts) {  // NOLINT(misc-no-recursion)
  using enum unicode::Form;
  if (entry.is_null()) return [](std::string_view text) { return std::string(text); };
  const std::string kind = entry.at("type");
  if (kind == "Sequence") {
    std::vector<TextNormalizer> steps;
    for (const Json& step : entry.at("normalizers")) steps.push_back(make_normalizer(step, facts));
    return [steps = std::move(steps)](std::string_view text) {
      std::string result(text);
      for (const TextNormalizer& step : steps) {
        result = step(result);
        if (result.size() > 64 * (text.size() + 1))
          reject("the model's tokenizer makes a text over 64 times as long");
      }
      return result;
    };
  }
  facts += kind;
  const std::map<std::string, unicode::Form> forms = {
      {"NFC", kNfc}, {"NFD", kNfd}, {"NFKC", kNfkc}, {"NFKD", kNfkd}};
  if (forms.contains(kind)) return std::bind_front(unicode::in_form, forms.at(kind));
  if (kind == "BertNormalizer") return make_bert_rules(entry, facts);
  if (kind == "Lowercase") return unicode::in_lower_case;
  if (kind == "Replace") return make_replacement(entry, facts);
  if (kind == "Strip") return make_stripping(entry, facts);
  if (kind == "StripAccents")
    return [](std::string_view text) { return without(text, unicode::is_mark); };
  if (kind != "Precompiled") reject_step("normalizer", kind);
  const std::string table = entry.at("precompiled_charsmap");
  facts += table;
  return CharacterMap(table);
}

}  // namespace squall
