#include <array>

#include "base/error.h"
#include "base/text.h"
#include "text/tokens/steps.h"
#include "text/tokens/unicode.h"

namespace squall {
namespace {

using Words = std::vector<std::string>;

/// Spaces divide words, and a character that `stands_alone` is a word of its own.
WordSplitter split_at_spaces(bool (*stands_alone)(char32_t)) {
  return [=](std::string_view text, bool /*is_first*/) {
    const auto continues = [&](char32_t c) { return !unicode::is_space(c) && !stands_alone(c); };
    Words words;
    while (!(text = unicode::without_leading_spaces(text)).empty()) {
      const size_t length =
          std::max(unicode::span_of(text, continues), unicode::first_of(text).bytes.size());
      words.emplace_back(text.substr(0, length));
      text.remove_prefix(length);
    }
    return words;
  };
}

/// SentencePiece's way: a space becomes a mark, which starts the next word.
WordSplitter make_marking(const Json& entry, std::string& facts) {
  const std::string mark = entry.at("replacement");
  const std::string scheme =
      entry.value("add_prefix_space", true) ? entry.value("prepend_scheme", "always") : "never";
  const bool divides = entry.value("split", true);
  if (mark.empty()) reject_step("replacement", mark);
  facts += fmt::format("{} {} {}", mark, scheme, divides);
  return [=](std::string_view text, bool is_first) {
    std::string marked = replace_all(text, " ", mark);
    if (!marked.starts_with(mark) && (scheme == "always" || (scheme == "first" && is_first)))
      marked.insert(0, mark);
    Words words;
    for (size_t start = 0, end = 0; start < marked.size(); start = end) {
      end = divides ? marked.find(mark, start + 1) : std::string::npos;
      words.push_back(marked.substr(start, end - start));
    }
    return words;
  };
}

enum class Run : uint8_t { kLetters, kNumbers, kSpaces, kOthers };

Run run_of(char32_t code) {
  if (unicode::is_letter(code)) return Run::kLetters;
  if (unicode::is_number(code)) return Run::kNumbers;
  return unicode::is_space(code) ? Run::kSpaces : Run::kOthers;
}

/// GPT-2's words: an English ending, or a run of one kind of character after at most one space.
/// Spaces before another word leave it their last.
size_t first_word_length(std::string_view text) {
  for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(ending)) return ending.size();
  }
  const size_t space = text.size() > 1 && text[0] == ' ' ? 1 : 0;
  const Run run = run_of(unicode::first_of(text.substr(space)).code);
  const size_t length =
      space + unicode::span_of(text.substr(space), [&](char32_t c) { return run_of(c) == run; });
  if (run != Run::kSpaces || length == text.size()) return length;
  const size_t last = unicode::last_of(text.substr(0, length)).bytes.size();
  return length > last ? length - last : length;
}

/// Each byte is spelt as a visible character, so that a vocabulary can list any bytes.
std::string spell_bytes(std::string_view bytes) {
  static const auto kCharacters = [] {
    std::array<char32_t, 256> characters{};
    for (char32_t byte = 0, spare = 256; byte < 256; ++byte) {
      const bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      characters.at(byte) = is_visible ? byte : spare++;
    }
    return characters;
  }();
  std::string spelt;
  for (const uint8_t byte : bytes) unicode::append(kCharacters.at(byte), spelt);
  return spelt;
}

WordSplitter make_byte_words(const Json& entry, std::string& facts) {
  const bool adds_space = entry.at("add_prefix_space"), divides = entry.value("use_regex", true);
  facts += fmt::format("{} {}", adds_space, divides);
  return [=](std::string_view given, bool /*is_first*/) {
    const std::string whole =
        (adds_space && !given.starts_with(' ') ? " " : "") + std::string(given);
    Words words;
    for (std::string_view text = whole; !text.empty();) {
      const size_t length = divides ? first_word_length(text) : text.size();
      words.push_back(spell_bytes(text.substr(0, length)));
      text.remove_prefix(length);
    }
    return words;
  };
}

WordSplitter in_turn(std::vector<WordSplitter> steps) {
  return [steps = std::move(steps)](std::string_view text, bool is_first) {
    Words words = {std::string(text)};
    for (const WordSplitter& step : steps) {
      Words finer;
      for (const std::string& word : words)
        std::ranges::move(step(word, is_first && finer.empty()), std::back_inserter(finer));
      words = std::move(finer);
    }
    return words;
  };
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion)
WordSplitter make_word_splitter(const Json& entry, std::string& facts) {
  if (entry.is_null()) return in_turn({});
  const std::string kind = entry.at("type");
  if (kind == "Sequence") {
    std::vector<WordSplitter> steps;
    for (const Json& step : entry.at("pretokenizers"))
      steps.push_back(make_word_splitter(step, facts));
    return in_turn(std::move(steps));
  }
  facts += kind;
  if (kind == "BertPreTokenizer") return split_at_spaces(unicode::is_punctuation);
  if (kind == "WhitespaceSplit") return split_at_spaces([](char32_t) { return false; });
  if (kind == "Metaspace") return make_marking(entry, facts);
  if (kind != "ByteLevel") reject_step("pre_tokenizer", kind);
  return make_byte_words(entry, facts);
}

}  // namespace squall
