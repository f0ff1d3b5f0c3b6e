#include "construct/columns/class_survey.h"

#include <cmath>

#include "base/text.h"
#include "construct/columns/spelling.h"
#include "formats/tables/printed_list.h"

namespace squall {
namespace {

using Form = ClassCoding::Form;

/// Whether the text is a vector such as [0, 1, 1], which `Cells::numbers` reads with no separator.
bool is_vector_of_flags(const Cells& cells, std::string_view text) {
  const auto is_flag = [&](std::string_view item) {
    const double number = cells.read_number(item).value_or(-1);
    return number == 0 || number == 1 || std::isnan(number);
  };
  const auto inside = inside_brackets(text);
  if (!inside) return false;
  bool are_flags = true;
  const char* separator = inside->find(',') == std::string_view::npos ? " " : ",";
  return split_list(*inside, separator, [&](auto item) { are_flags &= is_flag(item); }) &&
         are_flags;
}

}  // namespace

void ClassSurvey::add(const Cells& cells) {
  const bool are_lists = spec_.separator || cells.holds_lists();
  has_lists_ |= are_lists;
  if (!are_lists && (!cells.holds_text() || !spec_.classes.empty())) return;
  const auto [offsets, items] = cells.id_lists(spec_.separator);
  for (int64_t row = 0; row < cells.size(); ++row) {
    int64_t length = offsets[row + 1] - offsets[row];
    for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
      const std::string_view text = trim(items.texts[i]);
      if (const auto found = seen_.find(text); found != seen_.end()) {
        ++found->second;
      } else if (!text.empty() && !missing_.must_be(text, cells)) {
        add_new(cells, row, text);
      }
      if (length == 1 && (means_empty(text) || missing_.declares(text))) length = 0;
    }
    if (length > 0) shortest_ = std::min(shortest_, length);
    longest_ = std::max(longest_, length);
  }
}

void ClassSurvey::add_new(const Cells& cells, int64_t row, std::string_view text) {
  seen_.emplace(text, 1);
  if (std::ssize(seen_) > kMostClasses) {
    cells.reject_row(row, fmt::format("there are over {} classes", kMostClasses));
  }
  const auto note = [&](std::optional<Sighting>& first) {
    if (!first) first = {std::string(text), cells.place(row)};
  };
  if (means_empty(text)) {
    // None is a common name for a class, and a file with types has no need to write NA for a gap.
    const bool is_doubtful =
        is_null_marker(text) || (cells.origin().untyped && lower_case(text) != "none");
    if (is_doubtful && !missing_.are_declared()) note(doubtful_);
    return;
  }
  if (is_vector_of_flags(cells, text)) return;
  reject_if_list(cells, row, text);
  const auto number = cells.read_number(text);
  note(number && std::isfinite(*number) ? number_ : name_);
  only_flags_ &= number == 0 || number == 1 || number == kNoClass;
}

std::string ClassSurvey::describe(const Sighting& sighting) const {
  return fmt::format("{}: {} ({} in all)", sighting.place, quote(sighting.text),
                     seen_.at(sighting.text));
}

ClassCoding ClassSurvey::finish() const {
  if (!spec_.classes.empty()) return with_given_names();
  if (!name_) return with_numbers();
  if (number_) {
    reject(
        "{} is text, and {} is a number. List the text under 'missing_values' if it means no "
        "label, or all the names under 'classes'.",
        describe(*name_), describe(*number_));
  }
  if (doubtful_) {
    reject(
        "{} may be a class, or mean no label. List it under the label's 'missing_values', or list "
        "all the names under 'classes'.",
        describe(*doubtful_));
  }
  ClassCoding coding{has_lists_ ? Form::kList : Form::kName, distinct_names(seen_)};
  reject_twins(coding.names);
  return coding;
}

ClassCoding ClassSurvey::with_given_names() const {
  if (!has_lists_) return {Form::kName, spec_.classes};
  // Only if the classes are 0 and 1 can a full row of those be a list of them.
  const bool is_vector =
      only_flags_ && number_ && longest_ == std::ssize(spec_.classes) && longest_ > 1 &&
      (longest_ > 2 || shortest_ == longest_ || !Vocabulary(spec_.classes).find("0"));
  return {is_vector ? Form::kNumbers : Form::kList, spec_.classes};
}

/// Lists of numbers that differ in length cannot be vectors, so they list classes.
ClassCoding ClassSurvey::with_numbers() const {
  if (only_flags_ || shortest_ >= longest_) return {};
  std::map<int64_t, std::string> classes;
  for (const auto& [text, count] : seen_) {
    if (means_empty(text)) continue;
    const auto number = whole_number(text);
    if (!number) return {};
    classes[*number] = std::to_string(*number);
  }
  ClassCoding coding{Form::kList};
  for (const auto& [number, name] : classes) coding.names.push_back(name);
  return coding;
}

void ClassSurvey::reject_twins(const std::vector<std::string>& names) const {
  std::map<std::string, std::string_view> by_letters;
  for (const std::string& name : names) {
    const auto [first, is_new] = by_letters.emplace(without_case(name), name);
    if (is_new) continue;
    const std::string twin(first->second);
    reject(
        "the label {} holds both {} ({} times) and {} ({} times). List the names under 'classes': "
        "with one of these spellings if they are one class, and with both if they are two.",
        quote(spec_.column), quote(twin), seen_.at(twin), quote(name), seen_.at(name));
  }
}

}  // namespace squall
