#include "construct/features.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/json.h"
#include "base/text.h"

namespace squall {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr size_t kMostCategories = 1 << 16;

bool fits(double x, DType dtype) {
  if (dtype == DType::kInt8) return x > -129 && x < 128;
  const double most = dtype == DType::kFloat16 ? 65504 : std::numeric_limits<float>::max();
  return dtype == DType::kFloat64 || !std::isfinite(x) || std::abs(x) <= most;
}

}  // namespace

FeatureBuilder::FeatureBuilder(FeatureSpec spec, bool validate)
    : spec_(std::move(spec)),
      validate_(validate),
      widths_(spec_.columns.size()),
      categories_(spec_.mapping),
      column_{{spec_.name, ColumnRole::kFeature, spec_.dtype}} {}

bool FeatureBuilder::needs_fitting() const {
  if (spec_.transform == Transform::kCategorical) return spec_.mapping.empty();
  return spec_.transform == Transform::kMaxMinNorm &&
         (spec_.min_val.empty() || spec_.max_val.empty());
}

Numbers FeatureBuilder::read_column(const Cells& cells, int64_t& width) const {
  Numbers numbers = cells.numbers(spec_.separator);
  if (numbers.width == 0) {
    numbers.width = std::max<int64_t>(width, 1);
    numbers.values.assign(cells.size() * numbers.width, std::nan(""));
  }
  if (width != 0 && numbers.width != width) {
    cells.reject_row(0, fmt::format("it holds {} numbers, and the rows before it hold {}",
                                    numbers.width, width));
  }
  width = numbers.width;
  const auto bad = std::ranges::find_if(numbers.values, [](double x) { return !std::isfinite(x); });
  if (validate_ && bad != numbers.values.end()) {
    cells.reject_row((bad - numbers.values.begin()) / width,
                     fmt::format("the value is {}. Fill it in, or pass --no-feature-validate.",
                                 std::isnan(*bad) ? "empty or NaN" : "infinite"));
  }
  return numbers;
}

Numbers FeatureBuilder::read_numbers(std::span<const Cells> cells) {
  std::vector<Numbers> parts;
  int64_t width = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    width += parts.emplace_back(read_column(cells[i], widths_[i])).width;
  }
  Numbers joined{std::min(width, spec_.truncate_dim.value_or(width))};
  if (parts.size() == 1 && joined.width == width) return std::move(parts.front());
  for (int64_t row = 0; row < cells.front().size(); ++row) {
    for (const Numbers& part : parts) {
      const double* start = part.values.data() + row * part.width;
      joined.values.insert(joined.values.end(), start, start + part.width);
    }
    joined.values.resize((row + 1) * joined.width);
  }
  return joined;
}

std::vector<std::string> FeatureBuilder::categories_in(std::string_view cell) const {
  std::vector<std::string> names = split(cell, spec_.separator.value_or(""));
  std::erase(names, "");
  return names;
}

void FeatureBuilder::fit(std::span<const Cells> cells) {
  if (spec_.transform == Transform::kCategorical) {
    const Texts texts = cells.front().texts();
    for (int64_t row = 0; row < texts.size(); ++row) {
      for (const std::string& name : categories_in(texts[row])) categories_[name];
      if (categories_.size() > kMostCategories) {
        cells.front().reject_row(
            row,
            fmt::format("to_categorical has met over {} values, and each takes a byte in every "
                        "row. Give a 'mapping' of those that matter.",
                        kMostCategories));
      }
    }
    return;
  }
  const Numbers numbers = read_numbers(cells);
  least_.resize(numbers.width, kInfinity);
  greatest_.resize(numbers.width, -kInfinity);
  for (size_t i = 0; i < numbers.values.size(); ++i) {
    const size_t j = i % numbers.width;
    least_[j] = std::fmin(least_[j], numbers.values[i]);
    greatest_[j] = std::fmax(greatest_[j], numbers.values[i]);
  }
}

void FeatureBuilder::settle_bounds(const Cells& cells) {
  const size_t width = column_.info.width;
  least_.resize(width);
  greatest_.resize(width);
  for (const std::vector<double>* given : {&spec_.min_val, &spec_.max_val}) {
    if (given->size() > 1 && given->size() != width) {
      cells.reject_row(0, fmt::format("it holds {} numbers, and min_val or max_val lists {}", width,
                                      given->size()));
    }
  }
  for (size_t j = 0; j < width; ++j) {
    least_[j] = spec_.min_val.empty() ? std::max(least_[j], spec_.min_bound.value_or(-kInfinity))
                                      : spec_.min_val[j % spec_.min_val.size()];
    greatest_[j] = spec_.max_val.empty()
                       ? std::min(greatest_[j], spec_.max_bound.value_or(kInfinity))
                       : spec_.max_val[j % spec_.max_val.size()];
    if (greatest_[j] <= least_[j]) {
      reject(
          "feature {}: max_min_norm needs a range, but it runs from {} to {}. Give min_val and "
          "max_val, or drop the transform.",
          quote(spec_.name), least_[j], greatest_[j]);
    }
  }
}

void FeatureBuilder::settle(const Cells& cells) {
  if (std::exchange(settled_, true)) return;
  if (spec_.transform == Transform::kMaxMinNorm) settle_bounds(cells);
  int64_t next = 0;
  for (auto& [name, index] : categories_) {
    if (spec_.mapping.empty()) index = next++;
    column_.info.width = std::max(column_.info.width, index + 1);
  }
  if (spec_.transform == Transform::kNone) return;
  // This kind of object sorts its keys, and so is quick with many categories.
  nlohmann::json fitted = {{"name", "to_categorical"}, {"mapping", categories_}};
  if (spec_.transform == Transform::kMaxMinNorm) {
    fitted = {{"name", "max_min_norm"}, {"min_val", least_}, {"max_val", greatest_}};
  }
  if (spec_.separator) fitted["separator"] = *spec_.separator;
  column_.info.transform = fitted.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void FeatureBuilder::add_categories(const Cells& cells) {
  settle(cells);
  const Texts texts = cells.texts();
  const int64_t cell_bytes = size_of(spec_.dtype);
  for (int64_t row = 0; row < texts.size(); ++row) {
    const size_t start = column_.bytes.size();
    column_.bytes.resize(start + column_.row_bytes(), std::byte{0});
    for (const std::string& name : categories_in(texts[row])) {
      const auto found = categories_.find(name);
      if (found == categories_.end()) continue;
      from_doubles(std::array{1.0}, spec_.dtype,
                   &column_.bytes[start + found->second * cell_bytes]);
    }
  }
}

void FeatureBuilder::store(const Numbers& numbers, const Cells& cells) {
  const auto bad =
      std::ranges::find_if(numbers.values, [&](double x) { return !fits(x, spec_.dtype); });
  if (bad != numbers.values.end()) {
    cells.reject_row((bad - numbers.values.begin()) / numbers.width,
                     fmt::format("{} does not fit in {}. Choose a wider out_dtype.", *bad,
                                 name_of(spec_.dtype)));
  }
  const size_t start = column_.bytes.size();
  column_.bytes.resize(start + numbers.values.size() * size_of(spec_.dtype));
  from_doubles(numbers.values, spec_.dtype, column_.bytes.data() + start);
}

void FeatureBuilder::add(std::span<const Cells> cells) {
  if (spec_.transform == Transform::kCategorical) return add_categories(cells.front());
  Numbers numbers = read_numbers(cells);
  column_.info.width = numbers.width;
  settle(cells.front());
  if (spec_.transform == Transform::kMaxMinNorm) {
    for (size_t i = 0; i < numbers.values.size(); ++i) {
      const size_t j = i % numbers.width;
      numbers.values[i] =
          std::clamp((numbers.values[i] - least_[j]) / (greatest_[j] - least_[j]), 0.0, 1.0);
    }
  }
  store(numbers, cells.front());
}

}  // namespace squall
