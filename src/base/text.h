#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace squall {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string join(std::span<const std::string> parts, std::string_view separator);

/// Returns the pieces between separators, each trimmed. There is always at least one piece.
std::vector<std::string> split(std::string_view text, std::string_view separator);

/// The two parsers return nothing unless the whole text, apart from surrounding spaces, is a
/// number.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

/// The integer that the text spells in the one usual way. `7` is plain, and `007` and `+7` are not.
std::optional<int64_t> plain_integer(std::string_view text);

/// The integer that the text spells plainly, or as programs write a float: `7.0`, `7,0` or
/// `1.2345E7`.
std::optional<int64_t> whole_number(std::string_view text);

/// Parses a size such as 512M, 2G or 1.5GiB, in powers of 1024. A bare number counts bytes.
std::optional<int64_t> parse_bytes(std::string_view text);
std::string format_bytes(int64_t bytes);

/// The candidate that `name` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest_name(std::string_view name,
                                        std::span<const std::string> candidates);

/// Returns the end of a message about an unknown name. It suggests the nearest candidate, if one is
/// close, and then lists the candidates.
std::string offer_names(std::string_view name, std::span<const std::string> candidates);

/// Quotes and joins the words, so that a shell reads the line back as exactly these words.
std::string shell_line(std::vector<std::string> words);

/// Quotes a user's value for a message, keeping it to one line of bounded length.
std::string quote(std::string_view text);

/// The `name` of each item.
template <typename Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

/// The index of the item with this `name`.
template <typename Items>
std::optional<int> find_named(const Items& items, std::string_view name) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].name == name) return static_cast<int>(i);
  }
  return std::nullopt;
}

}  // namespace squall
