// Numbers and times as people and programs spell them in text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace squall {

/// What a text is worth where a point marks decimals, and where a comma does. The other sign, a
/// space or an apostrophe may stand between thousands.
struct Readings {
  std::optional<double> with_point, with_comma;

  /// As for 1.234 and 1,234.
  bool is_ambiguous() const { return with_point && with_comma && *with_point != *with_comma; }
};

Readings readings_of(std::string_view text);

/// Whether a plain number looks like 1.234, and so is the only kind that has a second reading.
bool may_group_thousands(std::string_view text);

/// Which signs some texts have shown to mark decimals.
struct MarksShown {
  bool point = false, comma = false;

  void add(const Readings& readings) {
    point |= readings.with_point && !readings.with_comma;
    comma |= readings.with_comma && !readings.with_point;
  }
  void add(const MarksShown& more) {
    point |= more.point;
    comma |= more.comma;
  }
  std::optional<char> only() const {
    return point == comma ? std::nullopt : std::optional(point ? '.' : ',');
  }
};

/// Whether the text is a float that may have lost digits, such as the 1.23457E+11 that a
/// spreadsheet keeps of a long number. R's 1e+05 and Java's 1.2E7 have lost none.
bool is_rounded_number(std::string_view text);

/// Whether the text is what a spreadsheet shows for a formula that failed, such as #REF!.
bool is_spreadsheet_error(std::string_view text);

/// Puts an apostrophe before text that a spreadsheet would run as a formula, and before text that
/// looks as if it had been given one.
std::string escape_formula(std::string_view text);
std::string_view unescape_formula(std::string_view text);

/// What an error says about a cell that could not be read as a number.
std::string why_no_number(std::string_view text);

/// The point or comma in a number that has just one of the two.
char sign_in(std::string_view number);

/// The seconds since 1970 of a date or time in ISO 8601, or whose date is like 31.01.2024, 31 Jan
/// 2024 or January 31, 2024. One without a zone is taken as UTC.
std::optional<double> parse_time(std::string_view text);

}  // namespace squall
