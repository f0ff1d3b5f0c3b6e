// Reads a column of any Arrow type as ids, texts or numbers. Scalars, lists, nested lists and texts
// with a separator are all first reduced to one form, called runs: a flat array of items, and the
// offset at which each row's items start. A value that may have been damaged or could be read in
// two ways, such as an id that a spreadsheet has rounded, is rejected with its file, row and
// column.
#include "formats/tables/cells.h"

#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "base/text.h"
#include "formats/tables/arrow_status.h"

namespace squall {
namespace {

constexpr double kEmpty = std::numeric_limits<double>::quiet_NaN();

/// Null if the array cannot be read as a `Type`.
template <typename Type>
auto cast_to(const arrow::Array& array, const std::shared_ptr<arrow::DataType>& type,
             const arrow::compute::CastOptions& options = arrow::compute::CastOptions::Safe()) {
  return std::static_pointer_cast<Type>(
      arrow::compute::Cast(array, type, options).ValueOr(nullptr));
}

bool is_text(const arrow::Array& array) {
  return arrow::is_base_binary_like(array.type_id()) || arrow::is_binary_view_like(array.type_id());
}

std::shared_ptr<arrow::Array> without_dictionary(const std::shared_ptr<arrow::Array>& array,
                                                 const std::string& file) {
  if (array->type_id() != arrow::Type::DICTIONARY) return array;
  const auto& values = static_cast<const arrow::DictionaryType&>(*array->type()).value_type();
  return check_read(arrow::compute::Cast(*array, values), file);
}

/// Whether the text looks like 1.23457E+18, which is all that a spreadsheet keeps of a long number.
bool is_rounded_number(std::string_view text) {
  const size_t plus = text.size() - 3;
  return text.size() >= 5 && text[plus] == '+' &&
         (text[plus - 1] == 'E' || text[plus - 1] == 'e') &&
         parse_real(replace_all(text, ",", ".")).has_value();
}

/// Whether the text looks like 1.234. Where the comma marks decimals, that may mean 1234.
bool may_group_thousands(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const size_t point = text.find('.');
  return point >= 1 && point <= 3 && text.size() == point + 4 && text[0] != '0';
}

}  // namespace

bool means_empty(std::string_view text) {
  if (text.size() > 4) return false;
  const std::string word = lower_case(text);
  return word.empty() || word == "na" || word == "n/a" || word == "#n/a" || word == "null" ||
         word == "none" || word == "nan" || word == "<na>" || word == "\\n";
}

struct Cells::Runs {
  std::vector<int64_t> offsets;
  std::shared_ptr<arrow::Array> items;

  int64_t length(int64_t row) const { return offsets[row + 1] - offsets[row]; }
  int64_t row_of(int64_t item) const {
    return std::ranges::upper_bound(offsets, item) - offsets.begin() - 1;
  }
};

Cells::Cells(const std::shared_ptr<arrow::Array>& array, CellOrigin origin)
    : array_(without_dictionary(array, origin.file)), origin_(std::move(origin)) {}

int64_t Cells::size() const { return array_->length(); }
bool Cells::holds_text() const { return is_text(*array_); }

std::string Cells::place(int64_t row) const {
  return fmt::format("{}, row {}{}", origin_.file, origin_.first_row + row + 1,
                     origin_.column.empty() ? "" : ", column " + quote(origin_.column));
}

void Cells::reject_row(int64_t row, std::string_view problem) const {
  reject("{}: {}", place(row), problem);
}

void Cells::reject_type(std::string_view wanted) const {
  reject("{}, column {}: expected {}, but it holds {}", origin_.file, quote(origin_.column), wanted,
         array_->type()->ToString());
}

Texts Cells::texts() const {
  const auto strings = cast_to<arrow::LargeStringArray>(*array_, arrow::large_utf8());
  if (!strings) reject_type("text in UTF-8");
  Texts texts;
  for (int64_t row = 0; row < size(); ++row) {
    const std::string_view text = strings->IsNull(row) ? "" : strings->GetView(row);
    texts.push_back(origin_.untyped ? trim(text) : text);
  }
  return texts;
}

RawIds Cells::ids() const {
  RawIds ids;
  if (arrow::is_floating(array_->type_id())) {
    const double exact = array_->type_id() == arrow::Type::DOUBLE ? 0x1p53 : 0x1p24;
    for (const double id : numbers().values) {
      if (std::isnan(id)) reject_row(ids.size(), "the id is empty");
      if (id != std::floor(id) || std::abs(id) >= exact) {
        reject_row(ids.size(),
                   fmt::format("{} is a fraction, or has lost digits as a {}. Store ids "
                               "as integers or text.",
                               id, array_->type()->ToString()));
      }
      ids.integers.push_back(static_cast<int64_t>(id));
    }
    return ids;
  }
  const auto integers =
      holds_text() ? nullptr : cast_to<arrow::Int64Array>(*array_, arrow::int64());
  if (integers && integers->null_count() == 0) {
    ids.integers.assign(integers->raw_values(), integers->raw_values() + size());
    return ids;
  }
  if (arrow::is_nested(array_->type_id())) reject_type("ids that are whole numbers or text");
  ids.is_text = true;
  ids.texts = texts();
  for (int64_t row = 0; row < size(); ++row) {
    if (ids.texts[row].empty()) reject_row(row, "the id is empty");
    if (is_rounded_number(ids.texts[row])) {
      reject_row(row, fmt::format("the id {} has been rounded, as spreadsheets do to long numbers. "
                                  "Save the column as text.",
                                  quote(ids.texts[row])));
    }
  }
  return ids;
}

Cells::Runs Cells::split_texts(const std::string& separator, bool may_have_brackets) const {
  const Texts cells = texts();
  Runs runs{{0}};
  arrow::LargeStringBuilder items;
  for (int64_t row = 0; row < size(); ++row) {
    std::string_view rest = trim(cells[row]);
    // Data frames write a vector with its brackets.
    if (may_have_brackets && rest.starts_with('[') && rest.ends_with(']'))
      rest = trim(rest.substr(1, rest.size() - 2));
    for (bool more = !rest.empty(); more;) {
      const size_t end = rest.find(separator);
      check_read(items.Append(trim(rest.substr(0, end))), origin_.file);
      more = end != std::string_view::npos;
      if (more) rest = trim(rest.substr(end + separator.size()));
    }
    runs.offsets.push_back(items.length());
  }
  runs.items = check_read(items.Finish(), origin_.file);
  return runs;
}

Cells::Runs Cells::runs(const Separator& separator, bool may_have_brackets) const {
  if (holds_text() && separator) return split_texts(*separator, may_have_brackets);
  Runs runs{std::vector<int64_t>(size() + 1), array_};
  std::iota(runs.offsets.begin(), runs.offsets.end(), 0);
  // Nested lists are flattened one level at a time, so that each row ends up with one run of items.
  while (arrow::is_list_like(runs.items->type_id())) {
    const auto lists = cast_to<arrow::LargeListArray>(
        *runs.items, arrow::large_list(runs.items->type()->field(0)));
    if (!lists) reject_type("lists");
    for (int64_t& offset : runs.offsets) offset = lists->value_offset(offset);
    runs.items = without_dictionary(lists->values(), origin_.file);
  }
  return runs;
}

IdLists Cells::id_lists(const Separator& separator) const {
  const Runs lists = runs(separator, false);
  const Texts items = Cells(lists.items, origin_).texts();
  IdLists found{.ids = {.is_text = true}};
  for (int64_t row = 0; row < size(); ++row) {
    for (int64_t item = lists.offsets[row]; item < lists.offsets[row + 1]; ++item) {
      if (!items[item].empty()) found.ids.texts.push_back(items[item]);
    }
    found.offsets.push_back(static_cast<int32_t>(found.ids.size()));
  }
  return found;
}

std::optional<double> Cells::read_number(std::string_view text) const {
  if (const auto number = parse_real(text)) return number;
  if (origin_.decimal_comma && text.find('.') == std::string_view::npos) {
    if (const auto number = parse_real(replace_all(text, ",", "."))) return number;
  }
  if (means_empty(trim(text))) return kEmpty;
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  return std::nullopt;
}

Buffer<double> Cells::scalars(const Runs& runs) const {
  Buffer<double> values(runs.items->length());
  if (!is_text(*runs.items)) {
    const auto doubles = cast_to<arrow::DoubleArray>(*runs.items, arrow::float64(),
                                                     arrow::compute::CastOptions::Unsafe());
    if (!doubles) reject_type("numbers");
    std::copy_n(doubles->raw_values(), values.size(), values.begin());
    for (int64_t i = 0; doubles->null_count() > 0 && i < doubles->length(); ++i) {
      if (doubles->IsNull(i)) values[i] = kEmpty;
    }
    return values;
  }
  const Texts texts = Cells(runs.items, origin_).texts();
  std::optional<int64_t> grouped;
  bool has_comma = false;
  for (int64_t i = runs.offsets.front(); i < runs.offsets.back(); ++i) {
    const auto number = read_number(texts[i]);
    if (!number) {
      reject_row(runs.row_of(i), quote(texts[i]) + " is not a number such as 12 or -0.5");
    }
    values[i] = *number;
    if (!origin_.decimal_comma) continue;
    has_comma |= texts[i].find(',') != std::string_view::npos;
    if (!grouped && may_group_thousands(texts[i])) grouped = i;
  }
  if (has_comma && grouped) {
    reject_row(runs.row_of(*grouped), quote(texts[*grouped]) +
                                          " is ambiguous among decimal commas. Save numbers "
                                          "without separators of thousands.");
  }
  return values;
}

Numbers Cells::numbers(const Separator& separator, int64_t width) const {
  const Runs cells = runs(separator, true);
  Buffer<double> items = scalars(cells);
  const auto is_empty = [&](int64_t row) {
    return cells.length(row) == 0 || array_->IsNull(row) ||
           (cells.length(row) == 1 && std::isnan(items[cells.offsets[row]]));
  };
  const bool pads = origin_.pads_lists && arrow::is_list_like(array_->type_id());
  Numbers numbers{width};
  bool whole = std::ssize(items) == cells.offsets.back() - cells.offsets.front();
  for (int64_t row = 0; row < size(); ++row) {
    if (!is_empty(row) && (numbers.width == 0 || (pads && width == 0))) {
      numbers.width = std::max(numbers.width, cells.length(row));
    }
    whole = whole && cells.length(row) == cells.length(0) && !array_->IsNull(row);
  }
  if (whole && cells.length(0) == numbers.width) return {numbers.width, std::move(items)};
  if (size() * numbers.width > 16 * std::ssize(items) + (1 << 24)) {
    reject_row(0,
               "most rows from here on are far shorter than the longest. Save them at one length.");
  }
  numbers.values.assign(size() * numbers.width, kEmpty);
  for (int64_t row = 0; row < size(); ++row) {
    if (is_empty(row)) continue;
    const int64_t length = cells.length(row);
    if (length > numbers.width || (length < numbers.width && !origin_.pads_lists)) {
      reject_row(row, fmt::format("it holds {} numbers, and the rows before it hold {}", length,
                                  numbers.width));
    }
    if (length < numbers.width && !numbers.padded_row) numbers.padded_row = row;
    double* values = &numbers.values[row * numbers.width];
    std::fill_n(std::copy_n(&items[cells.offsets[row]], length, values), numbers.width - length, 0);
  }
  return numbers;
}

std::span<const float> Cells::floats(int64_t width) const {
  if (!arrow::is_list_like(array_->type_id()) || array_->null_count() > 0 ||
      array_->type()->field(0)->type()->id() != arrow::Type::FLOAT) {
    return {};
  }
  const Runs lists = runs({}, false);
  for (int64_t row = 0; row < size(); ++row) {
    if (lists.length(row) != width) return {};
  }
  const auto& items = static_cast<const arrow::FloatArray&>(*lists.items);
  if (items.null_count() > 0) return {};
  // The cast changed only the offsets, so these are still the bytes of `array_`.
  return {items.raw_values() + lists.offsets.front(), static_cast<size_t>(size() * width)};
}

}  // namespace squall
