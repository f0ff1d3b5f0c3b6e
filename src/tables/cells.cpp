#include "tables/cells.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>

#include <cmath>
#include <limits>

#include "base/text.h"
#include "tables/arrow_status.h"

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

std::shared_ptr<arrow::DoubleArray> cast_to_doubles(const arrow::Array& array) {
  return cast_to<arrow::DoubleArray>(array, arrow::float64(),
                                     arrow::compute::CastOptions::Unsafe());
}

bool is_text(const arrow::Array& array) {
  return arrow::is_base_binary_like(array.type_id()) || arrow::is_binary_view_like(array.type_id());
}

bool means_empty(std::string_view text) {
  if (text.size() > 4) return false;
  const std::string word = lower_case(text);
  return word.empty() || word == "na" || word == "n/a" || word == "#n/a" || word == "null" ||
         word == "none";
}

}  // namespace

Cells::Cells(std::shared_ptr<arrow::Array> array, CellOrigin origin)
    : array_(std::move(array)), origin_(std::move(origin)) {
  if (array_->type_id() == arrow::Type::DICTIONARY) {
    const auto& values = static_cast<const arrow::DictionaryType&>(*array_->type()).value_type();
    array_ = check_read(arrow::compute::Cast(*array_, values), origin_.file);
  }
}

int64_t Cells::size() const { return array_->length(); }

void Cells::reject_row(int64_t row, std::string_view problem) const {
  reject("{}, row {}, column {}: {}", origin_.file, origin_.first_row + row + 1,
         quote(origin_.column), problem);
}

void Cells::reject_type(std::string_view wanted) const {
  reject("{}, column {}: expected {}, but it holds {}", origin_.file, quote(origin_.column), wanted,
         array_->type()->ToString());
}

Texts Cells::texts() const {
  const auto strings = cast_to<arrow::LargeStringArray>(*array_, arrow::large_utf8());
  if (!strings) reject_type("text");
  Texts texts;
  for (int64_t row = 0; row < size(); ++row) {
    const std::string_view text = strings->IsNull(row) ? "" : strings->GetView(row);
    texts.push_back(origin_.untyped ? trim(text) : text);
  }
  return texts;
}

RawIds Cells::ids() const {
  RawIds ids;
  const auto integers =
      is_text(*array_) ? nullptr : cast_to<arrow::Int64Array>(*array_, arrow::int64());
  if (integers && integers->null_count() == 0) {
    ids.integers.assign(integers->raw_values(), integers->raw_values() + size());
    return ids;
  }
  if (!integers && !is_text(*array_) && array_->type_id() != arrow::Type::UINT64) {
    reject_type("ids that are whole numbers or text");
  }
  ids.is_text = true;
  ids.texts = texts();
  for (int64_t row = 0; row < size(); ++row) {
    if (ids.texts[row].empty()) reject_row(row, "the id is empty");
  }
  return ids;
}

Numbers Cells::numbers(const std::optional<std::string>& separator) const {
  if (is_text(*array_)) return numbers_from_text(separator);
  if (arrow::is_list_like(array_->type_id())) return numbers_from_lists();
  const auto doubles = cast_to_doubles(*array_);
  if (!doubles) reject_type("numbers");
  Numbers numbers{1, Buffer<double>(size())};
  for (int64_t row = 0; row < size(); ++row) {
    numbers.values[row] = doubles->IsNull(row) ? kEmpty : doubles->Value(row);
  }
  return numbers;
}

/// The first vector sets the width.
void Cells::check_length(int64_t row, int64_t length, Numbers& numbers) const {
  if (numbers.width == 0) {
    numbers.width = length;
    numbers.values.assign(size() * length, kEmpty);
  } else if (length != numbers.width) {
    reject_row(row, fmt::format("it holds {} numbers, and the rows before it hold {}", length,
                                numbers.width));
  }
}

Numbers Cells::numbers_from_lists() const {
  const auto lists = cast_to<arrow::LargeListArray>(*array_, arrow::large_list(arrow::float64()),
                                                    arrow::compute::CastOptions::Unsafe());
  if (!lists) reject_type("lists of numbers");
  const auto& doubles = static_cast<const arrow::DoubleArray&>(*lists->values());
  Numbers numbers;
  for (int64_t row = 0; row < size(); ++row) {
    if (lists->IsNull(row) || lists->value_length(row) == 0) continue;
    check_length(row, lists->value_length(row), numbers);
    const int64_t start = lists->value_offset(row);
    for (int64_t i = 0; i < numbers.width; ++i) {
      if (doubles.IsValid(start + i)) {
        numbers.values[row * numbers.width + i] = doubles.Value(start + i);
      }
    }
  }
  return numbers;
}

double Cells::parse_number(int64_t row, std::string_view text) const {
  if (const auto number = parse_real(text)) return *number;
  if (origin_.decimal_comma && text.find('.') == std::string_view::npos) {
    if (const auto number = parse_real(replace_all(text, ",", "."))) return *number;
  }
  if (means_empty(text)) return kEmpty;
  const std::string word = lower_case(text);
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  reject_row(row, fmt::format("{} is not a number such as 12 or -0.5", quote(text)));
}

Numbers Cells::numbers_from_text(const std::optional<std::string>& separator) const {
  const Texts cells = texts();
  Numbers numbers;
  for (int64_t row = 0; row < size(); ++row) {
    if (means_empty(trim(cells[row]))) continue;
    const std::vector<std::string> pieces =
        separator ? split(trim(cells[row]), *separator) : std::vector{std::string(cells[row])};
    check_length(row, std::ssize(pieces), numbers);
    for (int64_t i = 0; i < numbers.width; ++i) {
      numbers.values[row * numbers.width + i] = parse_number(row, pieces[i]);
    }
  }
  return numbers;
}

}  // namespace squall
