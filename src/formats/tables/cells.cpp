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
#include "formats/tables/number_text.h"
#include "formats/tables/plain_types.h"
#include "formats/tables/printed_list.h"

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

std::string mixture_of(NumberKind kind, NumberKind others) {
  constexpr std::array kOne = {"", "a number", "a date", "a word"};
  constexpr std::array kMany = {"", "numbers", "dates", "words such as t and f"};
  return fmt::format("{} among {}. Write the whole column in one way.",
                     kOne.at(static_cast<size_t>(kind)), kMany.at(static_cast<size_t>(others)));
}

/// The separator of the vectors in a column of text, if they are in brackets.
Cells::Separator separator_in_brackets(const arrow::Array& array, const std::string& file) {
  constexpr int64_t kFirstRows = 1000;
  const auto texts = std::static_pointer_cast<arrow::LargeStringArray>(
      as_text(array.Slice(0, std::min(array.length(), kFirstRows)), file));
  Cells::Separator found;
  for (int64_t row = 0; texts && row < texts->length(); ++row) {
    const std::string_view text = texts->IsNull(row) ? "" : trim(texts->GetView(row));
    if (means_empty(text)) continue;
    if (!inside_brackets(text)) break;
    if (text.find(',') != std::string_view::npos) return ",";
    found = " ";
  }
  return found;
}

}  // namespace

bool means_empty(std::string_view text) {
  if (text.size() > 4) return false;
  // In any other case, it is a name.
  if (text == "NaT") return true;
  const std::string word = lower_case(text);
  return word.empty() || word == "na" || word == "n/a" || word == "#n/a" || word == "null" ||
         word == "none" || word == "nan" || word == "<na>" || word == "\\n";
}

struct Cells::Runs {
  std::vector<int64_t> offsets;
  std::shared_ptr<arrow::Array> items;
  bool split_at_commas = false;

  int64_t length(int64_t row) const { return offsets[row + 1] - offsets[row]; }
  int64_t row_of(int64_t item) const {
    return std::ranges::upper_bound(offsets, item) - offsets.begin() - 1;
  }
};

/// What one text is worth as a number, before any other cell is asked.
struct Cells::Spelled {
  /// It is NaN for a missing value, and nothing for text that is no number.
  std::optional<double> value;
  NumberKind kind = NumberKind::kNothing;
  /// Whether it is like 1.234, and has another value where a comma marks decimals.
  bool is_ambiguous = false;
  MarksShown shown;
};

Cells::Cells(const std::shared_ptr<arrow::Array>& array, CellOrigin origin)
    : array_(plain_array(array, origin.file)), origin_(std::move(origin)) {}

int64_t Cells::size() const { return array_->length(); }
bool Cells::holds_text() const { return is_text(*array_); }
bool Cells::holds_lists() const { return arrow::is_list_like(array_->type_id()); }
bool Cells::holds_text_items() const { return is_text(*runs({}, false).items); }
bool Cells::is_null(int64_t row) const { return array_->IsNull(row); }

Cells Cells::with_missing(std::vector<std::string> words) const {
  Cells copy = *this;
  copy.missing_ = std::move(words);
  return copy;
}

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
  const auto strings =
      std::static_pointer_cast<arrow::LargeStringArray>(as_text(array_, origin_.file));
  if (!strings) reject_type("text in UTF-8");
  Texts texts;
  for (const auto text : *strings) texts.push_back(text.value_or(""));
  return texts;
}

RawIds Cells::ids() const {
  std::vector<int64_t> empty_rows;
  RawIds found = ids(empty_rows);
  if (!empty_rows.empty()) reject_row(empty_rows.front(), "the id is empty");
  return found;
}

RawIds Cells::float_ids(std::vector<int64_t>& empty_rows) const {
  const double exact = array_->type_id() == arrow::Type::DOUBLE  ? 0x1p53
                       : array_->type_id() == arrow::Type::FLOAT ? 0x1p24
                                                                 : 0x1p11;
  NumberKind kind{};
  const Buffer<double> values = scalars(runs({}, false), kind);
  RawIds ids;
  for (int64_t row = 0; row < size(); ++row) {
    const double id = values[row];
    if (std::isnan(id)) {
      empty_rows.push_back(row);
    } else if (id == std::floor(id) && std::abs(id) < exact) {
      ids.integers.push_back(static_cast<int64_t>(id));
    } else {
      reject_row(row, fmt::format("{} is a fraction, or has lost digits as a {}. Store ids as "
                                  "integers or text.",
                                  id, array_->type()->ToString()));
    }
  }
  return ids;
}

RawIds Cells::ids(std::vector<int64_t>& empty_rows) const {
  if (arrow::is_floating(array_->type_id())) return float_ids(empty_rows);
  if (arrow::is_nested(array_->type_id())) reject_type("ids that are whole numbers or text");
  RawIds ids;
  const bool is_spelled = holds_text() || arrow::is_temporal(array_->type_id());
  if (const auto integers =
          is_spelled ? nullptr : cast_to<arrow::Int64Array>(*array_, arrow::int64())) {
    if (integers->null_count() == 0) {
      ids.integers.assign(integers->raw_values(), integers->raw_values() + size());
      return ids;
    }
    for (int64_t row = 0; row < size(); ++row) {
      integers->IsNull(row) ? empty_rows.push_back(row)
                            : ids.integers.push_back(integers->Value(row));
    }
    return ids;
  }
  ids.is_text = true;
  ids.texts = texts();
  const size_t known_empty = empty_rows.size();
  for (int64_t row = 0; row < size(); ++row) {
    if (ids.texts[row].empty()) empty_rows.push_back(row);
    if (is_spreadsheet_error(ids.texts[row])) {
      reject_row(row, quote(ids.texts[row]) + " is a spreadsheet's error, and no id");
    }
    if (is_rounded_number(ids.texts[row])) {
      reject_row(row,
                 fmt::format("the id {} has been rounded, as floats and spreadsheets do to long "
                             "numbers. Save the column as text.",
                             quote(ids.texts[row])));
    }
  }
  if (empty_rows.size() == known_empty) return ids;
  RawIds filled{.is_text = true};
  for (int64_t row = 0; row < size(); ++row) {
    if (!ids.texts[row].empty()) filled.texts.push_back(ids.texts[row]);
  }
  return filled;
}

Cells::Runs Cells::split_texts(const std::string& separator, bool may_have_brackets) const {
  const Texts cells = texts();
  Runs runs{{0}, nullptr, separator.find(',') != std::string::npos};
  arrow::LargeStringBuilder items;
  const auto take = [&](std::string_view item) { check_read(items.Append(item), origin_.file); };
  for (int64_t row = 0; row < size(); ++row) {
    std::string_view rest = trim(cells[row]);
    const auto inside = may_have_brackets ? inside_brackets(rest) : inside_list(rest, separator);
    if (inside && !split_list(*inside, separator, std::ref(take))) {
      reject_row(row, fmt::format("{} is no list of texts with the separator {}", quote(rest),
                                  quote(separator)));
    }
    for (bool more = !inside && !rest.empty(); more;) {
      const size_t end = rest.find(separator);
      take(trim(rest.substr(0, end)));
      more = end != std::string_view::npos;
      if (more) rest = trim(rest.substr(end + separator.size()));
    }
    runs.offsets.push_back(items.length());
  }
  runs.items = check_read(items.Finish(), origin_.file);
  return runs;
}

Cells::Runs Cells::runs(const Separator& separator, bool may_have_brackets) const {
  if (holds_text()) {
    const Separator used =
        separator || !may_have_brackets ? separator : separator_in_brackets(*array_, origin_.file);
    if (used) return split_texts(*used, may_have_brackets);
  }
  Runs runs{std::vector<int64_t>(size() + 1), array_};
  std::iota(runs.offsets.begin(), runs.offsets.end(), 0);
  // Nested lists are flattened one level at a time, so that each row ends up with one run of items.
  while (arrow::is_list_like(runs.items->type_id())) {
    const auto lists = cast_to<arrow::LargeListArray>(
        *runs.items, arrow::large_list(runs.items->type()->field(0)));
    if (!lists) reject_type("lists");
    for (int64_t& offset : runs.offsets) offset = lists->value_offset(offset);
    runs.items = plain_array(lists->values(), origin_.file);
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

bool Cells::is_declared_missing(std::string_view text) const {
  return !missing_.empty() && std::ranges::find(missing_, trim(text)) != missing_.end();
}

std::optional<char> Cells::decimal_mark(char written) const {
  if (origin_.decimal) return origin_.decimal;
  if (origin_.find_decimal) return origin_.find_decimal(written);
  return written == '.' ? std::optional('.') : std::nullopt;
}

Cells::Spelled Cells::read_spelled(std::string_view text) const {
  if (is_declared_missing(text) || text.empty()) return {kEmpty};
  if (const auto plain = parse_real(text)) {
    if (std::isnan(*plain)) return {kEmpty};
    const bool is_ambiguous = may_group_thousands(text);
    return {plain,
            NumberKind::kPlain,
            is_ambiguous,
            {.point = !is_ambiguous && text.find('.') != std::string_view::npos}};
  }
  if (const auto time = parse_time(text)) return {time, NumberKind::kTimes};
  const Readings readings = readings_of(text);
  if (readings.with_point || (readings.with_comma && origin_.decimal_comma)) {
    Spelled number{readings.with_point ? readings.with_point : readings.with_comma,
                   NumberKind::kPlain, readings.is_ambiguous()};
    number.shown.add(readings);
    return number;
  }
  if (means_empty(trim(text))) return {kEmpty};
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "false") return {word == "true" ? 1 : 0, NumberKind::kPlain};
  if (word == "t" || word == "yes") return {1, NumberKind::kFlags};
  return word == "f" || word == "no" ? Spelled{0, NumberKind::kFlags} : Spelled();
}

std::optional<double> Cells::read_number(std::string_view text) const {
  const Spelled spelled = read_spelled(text);
  if (spelled.kind > NumberKind::kPlain) return std::nullopt;
  const std::optional<char> mark = spelled.is_ambiguous ? decimal_mark(sign_in(text)) : '.';
  return !mark ? std::nullopt : mark == '.' ? spelled.value : readings_of(text).with_comma;
}

void Cells::require_same_kind(const Numbers& numbers, NumberKind& kind) const {
  const auto known = std::ranges::find_if(numbers.values, [](double x) { return !std::isnan(x); });
  if (known == numbers.values.end()) return;
  if (kind == NumberKind::kNothing) kind = numbers.kind;
  if (kind == numbers.kind) return;
  reject_row((known - numbers.values.begin()) / numbers.width,
             "it is " + mixture_of(numbers.kind, kind));
}

Buffer<double> Cells::scalars(const Runs& runs, NumberKind& kind) const {
  if (is_text(*runs.items)) return spelled_scalars(runs, kind);
  kind = arrow::is_temporal(runs.items->type_id()) ? NumberKind::kTimes : NumberKind::kPlain;
  const auto doubles =
      cast_to<arrow::DoubleArray>(*as_seconds(runs.items, origin_.file), arrow::float64(),
                                  arrow::compute::CastOptions::Unsafe());
  if (!doubles) reject_type("numbers");
  Buffer<double> values(runs.items->length());
  std::copy_n(doubles->raw_values(), values.size(), values.begin());
  for (int64_t i = 0; doubles->null_count() > 0 && i < doubles->length(); ++i) {
    if (doubles->IsNull(i)) values[i] = kEmpty;
  }
  return values;
}

Buffer<double> Cells::spelled_scalars(const Runs& runs, NumberKind& kind) const {
  const Texts texts = Cells(runs.items, origin_).texts();
  Buffer<double> values(texts.size());
  std::vector<int64_t> ambiguous;
  MarksShown shown{.point = runs.split_at_commas};
  for (int64_t i = runs.offsets.front(); i < runs.offsets.back(); ++i) {
    const Spelled spelled = read_spelled(texts[i]);
    if (!spelled.value) reject_row(runs.row_of(i), why_no_number(texts[i]));
    values[i] = *spelled.value;
    if (spelled.is_ambiguous) ambiguous.push_back(i);
    shown.add(spelled.shown);
    if (kind == NumberKind::kNothing) kind = spelled.kind;
    if (spelled.kind == kind || spelled.kind == NumberKind::kNothing) continue;
    reject_row(runs.row_of(i), quote(texts[i]) + " is " + mixture_of(spelled.kind, kind));
  }
  // Numbers such as 1.234 have waited for the others to show which sign marks decimals. Only if
  // they have not is the rest of the table asked.
  std::optional<char> mark = origin_.decimal ? origin_.decimal : shown.only();
  for (const int64_t i : ambiguous) {
    if (!mark && !shown.point) mark = decimal_mark(sign_in(texts[i]));
    if (!mark) {
      reject_row(runs.row_of(i),
                 fmt::format("{} is ambiguous: its '{}' may mark decimals or thousands. Set "
                             "format.decimal, or save numbers without separators of thousands.",
                             quote(texts[i]), sign_in(texts[i])));
    }
    if (mark == ',') values[i] = readings_of(texts[i]).with_comma.value_or(kEmpty);
  }
  return values;
}

Numbers Cells::numbers(const Separator& separator, int64_t width) const {
  const Runs cells = runs(separator, true);
  Numbers numbers{width};
  Buffer<double> items = scalars(cells, numbers.kind);
  const auto is_empty = [&](int64_t row) {
    return cells.length(row) == 0 || array_->IsNull(row) ||
           (cells.length(row) == 1 && std::isnan(items[cells.offsets[row]]));
  };
  const bool pads = origin_.pads_lists && arrow::is_list_like(array_->type_id());
  bool whole = std::ssize(items) == cells.offsets.back() - cells.offsets.front();
  for (int64_t row = 0; row < size(); ++row) {
    if (!is_empty(row) && (numbers.width == 0 || (pads && width == 0))) {
      numbers.width = std::max(numbers.width, cells.length(row));
    }
    whole = whole && cells.length(row) == cells.length(0) && !array_->IsNull(row);
  }
  if (whole && cells.length(0) == numbers.width)
    return {numbers.width, std::move(items), {}, numbers.kind};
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
