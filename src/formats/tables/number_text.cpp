#include "formats/tables/number_text.h"

#include <arrow/util/value_parsing.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace squall {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// Takes the separator of thousands that starts `text` off it. `sign` is the point or the comma.
bool skip_group_mark(std::string_view& text, char sign) {
  const std::array<std::string_view, 7> marks = {
      std::string_view(&sign, 1), " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
  const auto* mark = std::ranges::find_if(marks, [&](auto one) { return text.starts_with(one); });
  if (mark != marks.end()) text.remove_prefix(mark->size());
  return mark != marks.end();
}

std::optional<double> read_with(std::string_view text, char decimal) {
  const char grouping = decimal == '.' ? ',' : '.';
  std::string plain;
  for (const std::string_view sign : {"-", "\u2212", "+"}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    plain = sign == "+" ? "+" : "-";
    break;
  }
  const auto take_digits = [&] {
    const size_t count = std::min(text.find_first_not_of(kDigits), text.size());
    plain += text.substr(0, count);
    text.remove_prefix(count);
    return count;
  };
  const bool starts_with_zero = text.starts_with('0');
  if (const size_t first = take_digits(); first >= 1 && first <= 3 && !starts_with_zero) {
    while (skip_group_mark(text, grouping)) {
      if (take_digits() != 3) return std::nullopt;
    }
  }
  if (text.find(grouping) != std::string_view::npos) return std::nullopt;
  std::string rest = replace_all(text, "\u2212", "-");
  std::ranges::replace(rest, decimal, '.');
  return parse_real(plain + rest);
}

bool looks_like_formula(std::string_view text) {
  const size_t first = text.find_first_not_of("' ");
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

/// The number of the month whose English name starts with these three or more letters.
std::optional<int64_t> month_named(std::string_view word) {
  constexpr std::array<std::string_view, 12> kMonths = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  const std::string start = lower_case(word);
  const auto* month =
      std::ranges::find_if(kMonths, [&](auto name) { return name.starts_with(start); });
  if (word.size() < 3 || month == kMonths.end()) return std::nullopt;
  return month - kMonths.begin() + 1;
}

/// Turns a date that ends in its year round. Only a month's name or points show which number is the
/// day, so 01/02/2024 is left as it is.
std::string with_year_first(std::string_view text) {
  constexpr std::string_view kGaps = " .,-/";
  std::array<std::string_view, 3> parts;
  std::string_view rest = text;
  for (std::string_view& part : parts) {
    rest.remove_prefix(std::min(rest.find_first_not_of(kGaps), rest.size()));
    part = rest.substr(0, rest.find_first_of(kGaps));
    rest.remove_prefix(part.size());
  }
  if (parts[2].size() != 4) return std::string(text);
  if (month_named(parts[0])) std::swap(parts[0], parts[1]);
  const bool has_points = std::ranges::count(text.substr(0, text.size() - rest.size()), '.') == 2;
  const auto day = parse_integer(parts[0]), named = month_named(parts[1]);
  const auto month = named || !has_points ? named : parse_integer(parts[1]);
  if (!day || !month) return std::string(text);
  return fmt::format("{}-{:02}-{:02}{}", parts[2], *month, *day, rest);
}

}  // namespace

Readings readings_of(std::string_view text) {
  constexpr size_t kLongestNumber = 400;
  text = trim(text);
  if (text.size() > kLongestNumber) return {};
  return {read_with(text, '.'), read_with(text, ',')};
}

bool may_group_thousands(std::string_view text) {
  text = trim(text);
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  return text.size() >= 5 && text.size() <= 7 && text[text.size() - 4] == '.' && text[0] != '0' &&
         text.find_first_of("eE") == std::string_view::npos;
}

bool is_rounded_number(std::string_view text) {
  const size_t letter = text.find_first_not_of("0123456789.,-");
  if (letter == std::string_view::npos || (text[letter] != 'e' && text[letter] != 'E') ||
      text.find_first_of(".,+") == std::string_view::npos) {
    return false;
  }
  const auto number = parse_real(replace_all(text, ",", "."));
  const auto power = parse_integer(text.substr(letter + 1));
  if (!number || !power) return false;
  if (std::abs(*number) >= 0x1p53) return true;
  const auto digits =
      std::ranges::count_if(text.substr(0, letter), [](char c) { return c >= '0'; });
  if (digits > *power || text[letter + 1] != '+') return false;
  // R leaves out only zeros. A spreadsheet, with its capital, and C's %g keep six digits.
  constexpr int kKeptDigits = 6;
  return text[letter] == 'E' || digits >= kKeptDigits;
}

bool is_spreadsheet_error(std::string_view text) {
  constexpr std::array kErrors = {"#BLOCKED!", "#BUSY!",  "#CALC!",    "#CONNECT!", "#DIV/0!",
                                  "#ERROR!",   "#FIELD!", "#NAME?",    "#NULL!",    "#NUM!",
                                  "#REF!",     "#SPILL!", "#UNKNOWN!", "#VALUE!"};
  return text.starts_with('#') && std::ranges::find(kErrors, text) != kErrors.end();
}

std::string escape_formula(std::string_view text) {
  return (looks_like_formula(text) ? "'" : "") + std::string(text);
}

std::string_view unescape_formula(std::string_view text) {
  return text.starts_with('\'') && looks_like_formula(text) ? text.substr(1) : text;
}

std::string why_no_number(std::string_view text) {
  return quote(text) + " is not a number such as 12 or -0.5, nor a date such as 2024-01-31" +
         (readings_of(text).with_comma ? ". If the comma marks decimals, set format.decimal to "
                                         "','. If it divides a vector, give a separator."
                                       : "");
}

char sign_in(std::string_view number) {
  return number.find(',') == std::string_view::npos ? '.' : ',';
}

std::optional<double> parse_time(std::string_view text) {
  static const auto parser = arrow::TimestampParser::MakeISO8601();
  text = trim(text);
  if (text.size() < std::string_view("1.2.2024").size()) return std::nullopt;
  if (text.ends_with(" UTC")) text.remove_suffix(4);
  std::string iso = replace_all(with_year_first(text), "/", "-");
  for (const char* zone : {" +", " -"}) iso = replace_all(iso, zone, zone + 1);
  int64_t count = 0;
  // Nanoseconds overflow after the year 2262, so they are only for text that has that many digits.
  for (const auto& [unit, in_second] :
       {std::pair(arrow::TimeUnit::MICRO, 1e6), std::pair(arrow::TimeUnit::NANO, 1e9)}) {
    if ((*parser)(iso.data(), iso.size(), unit, &count)) return double(count) / in_second;
  }
  return std::nullopt;
}

}  // namespace squall
