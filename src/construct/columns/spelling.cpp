#include "construct/columns/spelling.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/text.h"
#include "formats/tables/number_text.h"
#include "formats/tables/printed_list.h"

namespace squall {
namespace {

std::string composed_with(std::string_view text, int options) {
  utf8proc_uint8_t* changed = nullptr;
  const auto size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &changed,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&free)> owned(changed, free);
  if (size < 0) return std::string(text);
  const std::string_view result(reinterpret_cast<char*>(changed), size);
  return replace_all(replace_all(result, "\u00a0", " "), "\u202f", " ");
}

constexpr size_t kDateLength = std::string_view("2024-01-31").size();

bool may_be_time(std::string_view text) {
  return text.size() >= std::string_view("2024-01-31 08:00:00").size() && text[4] == '-' &&
         text[7] == '-' && (text[kDateLength] == ' ' || text[kDateLength] == 'T');
}

/// A time without a zone is taken as UTC.
std::string shortest_time(std::string_view text) {
  for (const std::string_view zone : {"Z", "+00:00", "+00", " UTC"}) {
    if (text.ends_with(zone)) text.remove_suffix(zone.size());
  }
  const size_t point = text.find('.');
  if (point != std::string_view::npos &&
      text.find_first_of("+-", point) == std::string_view::npos) {
    text = text.substr(0, text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.remove_suffix(1);
  }
  if (text.substr(kDateLength + 1) == "00:00:00") text = text.substr(0, kDateLength);
  return replace_all(text, "T", " ");
}

}  // namespace

bool may_change_form(std::string_view text) {
  // A no-break space starts with 0xc2, and composing changes nothing below U+0300, which starts
  // with 0xcc.
  return may_be_time(text) ||
         std::ranges::any_of(text, [](unsigned char c) { return c == 0xc2 || c >= 0xcc; });
}

std::string normal_form(std::string_view text) {
  if (may_be_time(text) && parse_time(text)) return shortest_time(text);
  return may_change_form(text) ? composed_with(text, 0) : std::string(text);
}

std::string without_case(std::string_view text) { return composed_with(text, UTF8PROC_CASEFOLD); }

std::string usual_spelling(std::string_view text) {
  if (const auto number = whole_number(text)) return std::to_string(*number);
  if (text == "True" || text == "TRUE" || text == "False" || text == "FALSE") {
    return lower_case(text);
  }
  return normal_form(text);
}

std::vector<std::string> items_in(std::string_view name) {
  std::vector<std::string> items;
  for (const std::string_view separator : {",", " "}) {
    const auto inside = inside_list(name, separator);
    if (!inside) continue;
    items.clear();
    split_list(*inside, separator, [&](std::string_view item) { items.emplace_back(item); });
    if (items.size() > 1 || starts_with_text(*inside)) return items;
  }
  return {};
}

void reject_if_list(const Cells& cells, int64_t row, std::string_view name) {
  if (items_in(name).empty()) return;
  cells.reject_row(
      row, fmt::format(R"({} is a list. Give "separator": "," to read its items.)", quote(name)));
}

std::string count_in_batch(const Cells& cells, int64_t count) {
  const int64_t before = cells.origin().first_row;
  return fmt::format("{} of rows {} to {}", count, before + 1, before + cells.size());
}

}  // namespace squall
