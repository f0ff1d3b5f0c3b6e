#include "construct/columns/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "construct/columns/missing_values.h"
#include "construct/columns/spelling.h"

namespace squall {
namespace {

constexpr int64_t kSeveral = -1;

/// Gives one form to 2.50 and 2.5, to 02134 and 2134, to true and 1, and to Red and red. Such names
/// stay apart where a vocabulary has both, as it may with the versions 2.1 and 2.10.
std::string loose_form(std::string_view name) {
  const std::string word = lower_case(name);
  if (word == "true" || word == "false") return word == "true" ? "1" : "0";
  if (const auto whole = whole_number(name)) return std::to_string(*whole);
  if (const auto padded = parse_integer(name)) return std::to_string(*padded);
  const bool is_fraction =
      name.find('.') != std::string_view::npos || name.find("e-") != std::string_view::npos;
  const auto number = is_fraction ? parse_real(name) : std::nullopt;
  return number ? fmt::to_string(*number) : without_case(name);
}

void note_form(std::string form, int64_t place, NameNumbers& forms) {
  int64_t& known = forms.try_emplace(std::move(form), place).first->second;
  if (known != place) known = kSeveral;
}

NameNumbers numbered(std::span<const std::string> names) {
  NameNumbers places;
  for (int64_t place = 0; place < std::ssize(names); ++place) places[names[place]] = place;
  return places;
}

}  // namespace

std::vector<std::string> distinct_names(const NameNumbers& seen) {
  std::map<std::string, std::string> chosen;
  for (const auto& [name, count] : seen) {
    auto& [usual, spelling] = *chosen.try_emplace(usual_spelling(name), name).first;
    if (name == usual) spelling = name;
  }
  const auto is_boolean = [](const auto& one) {
    return loose_form(one.first) == "0" || loose_form(one.first) == "1";
  };
  if (std::ranges::all_of(chosen, is_boolean)) {
    if (chosen.contains("0")) chosen.erase("false");
    if (chosen.contains("1")) chosen.erase("true");
  }
  std::map<std::string, std::string> sorted;
  for (auto& [usual, spelling] : chosen) sorted[normal_form(spelling)].swap(spelling);
  std::vector<std::string> names;
  for (auto& [key, spelling] : sorted) names.push_back(std::move(spelling));
  return names;
}

Vocabulary::Vocabulary(NameNumbers places) : places_(std::move(places)) {
  for (const auto& [name, place] : places_) {
    note_form(usual_spelling(trim(name)), place, by_spelling_);
    note_form(loose_form(trim(name)), place, by_loose_form_);
  }
}

Vocabulary::Vocabulary(std::span<const std::string> names) : Vocabulary(numbered(names)) {}

std::optional<int64_t> Vocabulary::find(std::string_view name) const {
  if (const auto exact = places_.find(name); exact != places_.end()) return exact->second;
  if (const auto same = by_spelling_.find(usual_spelling(name)); same != by_spelling_.end()) {
    return same->second == kSeveral ? std::nullopt : std::optional(same->second);
  }
  // The marker nan is not the name Nan.
  if (is_null_marker(name)) return std::nullopt;
  const auto like = by_loose_form_.find(loose_form(name));
  if (like == by_loose_form_.end() || like->second == kSeveral) return std::nullopt;
  return like->second;
}

}  // namespace squall
