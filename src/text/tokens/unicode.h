// Characters, as the steps of a tokenizer see them. All text here is valid UTF-8.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace squall::unicode {

struct Character {
  char32_t code;
  /// Its bytes, within the text that it was taken from.
  std::string_view bytes;
};

/// The text must not be empty.
Character first_of(std::string_view text);
Character last_of(std::string_view text);

void for_each(std::string_view text, const auto& visit) {
  while (!text.empty()) {
    const Character character = first_of(text);
    visit(character);
    text.remove_prefix(character.bytes.size());
  }
}

/// The number of bytes at the start of the text whose characters all pass the `test`.
size_t span_of(std::string_view text, const auto& test) {
  size_t length = 0;
  while (length < text.size()) {
    const Character next = first_of(text.substr(length));
    if (!test(next.code)) break;
    length += next.bytes.size();
  }
  return length;
}

/// The first character as a reader sees it, with any marks that belong to it.
std::string_view first_grapheme(std::string_view text);

void append(char32_t code, std::string& text);

bool is_space(char32_t code);
bool is_letter(char32_t code);
bool is_number(char32_t code);
bool is_mark(char32_t code);
bool is_ideograph(char32_t code);

/// These three are BERT's classes.
bool is_control(char32_t code);
bool is_punctuation(char32_t code);
bool is_accent(char32_t code);

std::string_view without_leading_spaces(std::string_view text);
std::string_view without_trailing_spaces(std::string_view text);

enum class Form : uint8_t { kNfc, kNfd, kNfkc, kNfkd, kFolded };

std::string in_form(Form form, std::string_view text);
std::string in_lower_case(std::string_view text);

}  // namespace squall::unicode
