#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include "base/uris.h"

namespace squall {
namespace {

constexpr size_t kLongestShown = 200;

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const char* begin = std::to_address(text.begin());
  const auto [end, error] = std::from_chars(begin, begin + text.size(), number);
  if (error != std::errc() || end != begin + text.size()) return std::nullopt;
  return number;
}

/// Returns the number of edits that turn `a` into `b`. An edit inserts, deletes or replaces a
/// character, or swaps two adjacent ones.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string shell_line(std::vector<std::string> words) {
  for (std::string& word : words) word = "'" + replace_all(word, "'", R"('\'')") + "'";
  return join(words, " ");
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> pieces;
  while (true) {
    const size_t at = separator.empty() ? std::string_view::npos : text.find(separator);
    pieces.emplace_back(trim(text.substr(0, at)));
    if (at == std::string_view::npos) return pieces;
    text.remove_prefix(at + separator.size());
  }
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse_number<int64_t>(text); }

std::optional<double> parse_real(std::string_view text) { return parse_number<double>(text); }

std::optional<int64_t> parse_bytes(std::string_view text) {
  const std::string lower = lower_case(trim(text));
  const size_t unit_start = std::min(lower.find_first_not_of("0123456789. "), lower.size());
  const auto number = parse_real(lower.substr(0, unit_start));
  std::string_view unit = std::string_view(lower).substr(unit_start);
  const size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit.front()) + 1;
  if (power > 0) unit.remove_prefix(unit.substr(1).starts_with('i') ? 2 : 1);
  if (!number || !(unit.empty() || unit == "b")) return std::nullopt;
  const double bytes = std::ldexp(*number, 10 * static_cast<int>(power));
  return bytes < 0x1p62 ? std::optional(static_cast<int64_t>(bytes)) : std::nullopt;
}

std::string format_bytes(int64_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1 << 20);
  if (mebibytes >= 1024) return fmt::format("{:.1f} GiB", mebibytes / 1024);
  return fmt::format("{:.{}f} MiB", mebibytes, mebibytes < 10 ? 1 : 0);
}

std::optional<std::string> nearest_name(std::string_view name,
                                        std::span<const std::string> candidates) {
  const std::string wanted = lower_case(name.substr(0, kLongestShown));
  std::optional<std::string> nearest;
  size_t least = std::max<size_t>(1, wanted.size() * 2 / 5) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(wanted, lower_case(candidate));
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string offer_names(std::string_view name, std::span<const std::string> candidates) {
  constexpr size_t kMostListed = 24;
  if (candidates.empty()) return "There are none.";
  std::string text;
  if (const auto nearest = nearest_name(name, candidates)) {
    text = fmt::format("Did you mean {}? ", quote(*nearest));
  }
  std::vector<std::string> listed;
  for (const std::string& candidate : candidates.first(std::min(kMostListed, candidates.size()))) {
    listed.push_back(quote(candidate));
  }
  if (candidates.size() > kMostListed) {
    listed.push_back(fmt::format("and {} more", candidates.size() - kMostListed));
  }
  return text + "Choose from " + join(listed, ", ") + ".";
}

std::string quote(std::string_view value) {
  const std::string text = with_uris(value);
  std::string result = "'";
  for (const char c : text.substr(0, kLongestShown)) {
    const auto byte = static_cast<unsigned char>(c);
    result += std::iscntrl(byte) != 0 ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return result + (text.size() > kLongestShown ? "...'" : "'");
}

std::optional<int64_t> plain_integer(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (digits.empty() || (digits[0] == '0' && text.size() > 1)) return std::nullopt;
  return std::ranges::all_of(digits, is_digit) ? parse_integer(text) : std::nullopt;
}

std::optional<int64_t> whole_number(std::string_view text) {
  const size_t end = std::min(text.find_first_of(".,"), text.find("e+"));
  const auto integer = plain_integer(text.substr(0, end));
  if (!integer || end == std::string_view::npos) return integer;
  const std::string_view rest = text.substr(end);
  if (rest.find_first_not_of('0', 1) == std::string_view::npos) {
    // In much of the world 7.000 means 7000.
    return rest.size() == 1 || rest.substr(1) == "000" ? std::nullopt : integer;
  }
  const auto number =
      rest.find_first_of("eE") == std::string_view::npos ? std::nullopt : parse_real(text);
  if (!number || *number != std::floor(*number) || std::abs(*number) >= 0x1p53) return std::nullopt;
  return static_cast<int64_t>(*number);
}

}  // namespace squall
