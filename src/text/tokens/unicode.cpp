#include "text/tokens/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <utility>

#include "base/error.h"

namespace squall::unicode {
namespace {

using Range = std::pair<char32_t, char32_t>;

bool is_among(char32_t code, const auto& ranges) {
  return std::ranges::any_of(
      ranges, [&](const Range& range) { return code >= range.first && code <= range.second; });
}

bool has_category(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return category >= first && category <= last;
}

const uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

}  // namespace

Character first_of(std::string_view text) {
  int32_t code = 0;
  const auto length = utf8proc_iterate(bytes_of(text), std::ssize(text), &code);
  ensure(length > 0, "a tokenizer is given UTF-8");
  return {static_cast<char32_t>(code), text.substr(0, length)};
}

Character last_of(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && (text[start] & 0xc0) == 0x80) --start;
  return first_of(text.substr(start));
}

std::string_view first_grapheme(std::string_view text) {
  int32_t state = 0, previous = -1;
  return text.substr(0, span_of(text, [&](char32_t code) {
                       const auto next = static_cast<int32_t>(code);
                       const int32_t before = std::exchange(previous, next);
                       return before < 0 || !utf8proc_grapheme_break_stateful(before, next, &state);
                     }));
}

void append(char32_t code, std::string& text) {
  std::array<uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), length);
}

bool is_space(char32_t code) {
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_letter(char32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool is_number(char32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_mark(char32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool is_ideograph(char32_t code) {
  constexpr std::array<Range, 7> kBlocks = {{{0x3400, 0x4dbf},
                                             {0x4e00, 0x9fff},
                                             {0xf900, 0xfaff},
                                             {0x20000, 0x2a6df},
                                             {0x2a700, 0x2b81f},
                                             {0x2b920, 0x2ceaf},
                                             {0x2f800, 0x2fa1f}}};
  return code >= kBlocks.front().first && is_among(code, kBlocks);
}

bool is_control(char32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO) && code != '\t' &&
         code != '\n' && code != '\r';
}

bool is_punctuation(char32_t code) {
  if (code < 0x7f) return code > ' ' && !is_letter(code) && !is_number(code);
  return has_category(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

bool is_accent(char32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN);
}

std::string_view without_leading_spaces(std::string_view text) {
  return text.substr(span_of(text, is_space));
}

std::string_view without_trailing_spaces(std::string_view text) {
  while (!text.empty() && is_space(last_of(text).code))
    text.remove_suffix(last_of(text).bytes.size());
  return text;
}

std::string in_form(Form form, std::string_view text) {
  constexpr std::array<int, 5> kOptions = {
      UTF8PROC_COMPOSE, UTF8PROC_DECOMPOSE, UTF8PROC_COMPOSE | UTF8PROC_COMPAT,
      UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT,
      UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE};
  const int options = kOptions.at(static_cast<size_t>(form)) | UTF8PROC_STABLE;
  uint8_t* mapped = nullptr;
  const auto length = utf8proc_map(bytes_of(text), std::ssize(text), &mapped,
                                   static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(mapped, std::free);
  if (length < 0) fail("cannot normalise a text: {}", utf8proc_errmsg(length));
  return {reinterpret_cast<const char*>(mapped), static_cast<size_t>(length)};
}

std::string in_lower_case(std::string_view text) {
  // The dotted capital I is the one letter whose small form is two characters.
  constexpr char32_t kDottedI = 0x130, kDotAbove = 0x307;
  std::string lower;
  for_each(text, [&](Character character) {
    append(utf8proc_tolower(static_cast<int32_t>(character.code)), lower);
    if (character.code == kDottedI) append(kDotAbove, lower);
  });
  return lower;
}

}  // namespace squall::unicode
