#include "construct/columns/missing_values.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "construct/columns/spelling.h"

namespace squall {

bool is_null_marker(std::string_view text) {
  constexpr std::array<std::string_view, 10> kMarkers = {"\\N", "NaT",  "NULL", "null", "NaN",
                                                         "nan", "<NA>", "#N/A", "N/A",  "n/a"};
  return std::ranges::find(kMarkers, text) != kMarkers.end();
}

MissingValues::MissingValues(const DeclaredValues& declared)
    : are_declared_(declared.has_value()), words_(declared.value_or(std::vector<std::string>())) {
  for (const std::string& word : words_) {
    spellings_.insert(usual_spelling(word));
    const auto number = parse_real(word);
    if (!number) continue;
    // A column of 32-bit floats holds the number rounded.
    numbers_.insert(numbers_.end(), {*number, static_cast<float>(*number)});
  }
}

bool MissingValues::declares(std::string_view text) const {
  return !spellings_.empty() && spellings_.contains(usual_spelling(text));
}

bool MissingValues::may_be(std::string_view text, const Cells& cells) const {
  // A column of floats spells its gaps as nan.
  if (!cells.holds_text() && !cells.holds_lists()) return means_empty(text);
  return !are_declared_ && cells.origin().untyped && means_empty(text);
}

bool MissingValues::must_be(std::string_view text, const Cells& cells) const {
  return declares(text) || (is_null_marker(text) && may_be(text, cells));
}

Numbers MissingValues::numbers(const Cells& cells, const Cells::Separator& separator,
                               int64_t width) const {
  if (words_.empty()) return cells.numbers(separator, width);
  Numbers read = cells.with_missing(words_).numbers(separator, width);
  for (const double number : numbers_) std::ranges::replace(read.values, number, std::nan(""));
  return read;
}

}  // namespace squall
