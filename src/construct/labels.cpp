#include "construct/labels.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace squall {
namespace {

template <typename T>
T first_in_row(const ColumnData& column, int64_t row) {
  T value;
  std::memcpy(&value, column.row(row).data(), sizeof(T));
  return value;
}

}  // namespace

ColumnData empty_label_column(const LabelSpec& spec) {
  return {{spec.column, spec.role,
           spec.role == ColumnRole::kClassLabel ? DType::kInt32 : DType::kFloat32}};
}

void add_labels(const Cells& cells, ColumnData& column) {
  Numbers numbers = cells.numbers();
  if (numbers.width == 0) {
    numbers.width = column.info.width;
    numbers.values.assign(cells.size() * numbers.width, std::nan(""));
  }
  if (!column.bytes.empty() && numbers.width != column.info.width) {
    cells.reject_row(0, fmt::format("it holds {} labels, and the rows before it hold {}",
                                    numbers.width, column.info.width));
  }
  column.info.width = numbers.width;
  for (int64_t i = 0; i < std::ssize(numbers.values); ++i) {
    double& label = numbers.values[i];
    if (column.info.role != ColumnRole::kClassLabel) {
      if (std::isinf(label)) cells.reject_row(i / numbers.width, "the label is infinite");
    } else if (std::isnan(label)) {
      label = kNoClass;
    } else if (label != std::floor(label) || std::abs(label) > INT32_MAX) {
      cells.reject_row(i / numbers.width,
                       fmt::format("{} is not a class. Classes are whole numbers from 0.", label));
    }
  }
  const size_t start = column.bytes.size();
  column.bytes.resize(start + cells.size() * column.row_bytes());
  from_doubles(numbers.values, column.info.dtype, column.bytes.data() + start);
}

bool has_label(const ColumnData& column, int64_t row) {
  return column.info.role == ColumnRole::kClassLabel
             ? first_in_row<int32_t>(column, row) != kNoClass
             : !std::isnan(first_in_row<float>(column, row));
}

void find_class_range(ColumnData& column, std::span<const SplitData> splits) {
  if (column.info.role != ColumnRole::kClassLabel) return;
  int32_t least = INT32_MAX, greatest = INT32_MIN;
  for (const SplitData& split : splits) {
    for (int64_t row = 0; row < column.rows(); ++row) {
      if (!split.members[row]) continue;
      least = std::min(least, first_in_row<int32_t>(column, row));
      greatest = std::max(greatest, first_in_row<int32_t>(column, row));
    }
  }
  if (least > greatest) return;
  column.info.least_class = least;
  column.info.greatest_class = greatest;
}

}  // namespace squall
