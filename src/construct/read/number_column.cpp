// Reads a feature whose cells are numbers, and applies its transform. The table may be read up to
// three times: to find the width of a row, to fit a scaling, and to convert and store the values.
// The first two passes are made only if they are needed. rank_gauss needs all the values at once,
// so they are spooled as doubles and transformed at the end.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/log.h"
#include "base/text.h"
#include "construct/read/column_builder.h"
#include "construct/read/rank_gauss.h"
#include "construct/read/scaling.h"

namespace squall {
namespace {

bool fits(double x, DType dtype) {
  if (dtype == DType::kInt8) return x > -129 && x < 128;
  const double most = dtype == DType::kFloat16 ? 65504 : std::numeric_limits<float>::max();
  return dtype == DType::kFloat64 || !std::isfinite(x) || std::abs(x) <= most;
}

bool all_finite(std::span<const float> values) {
  constexpr uint32_t kExponent = 0x7f800000;
  uint32_t infinite = 0;
#pragma omp simd reduction(| : infinite)
  for (size_t i = 0; i < values.size(); ++i) {  // NOLINT(modernize-loop-convert)
    infinite |=
        static_cast<uint32_t>((std::bit_cast<uint32_t>(values[i]) & kExponent) == kExponent);
  }
  return infinite == 0;
}

/// Divides as Python's `//` does. That differs from floor(a / b) when the division rounds up to a
/// whole number, which would put a value in another bucket.
int64_t floor_quotient(double a, double b) { return std::llround((a - std::fmod(a, b)) / b); }

class NumberColumn final : public ColumnBuilder {
 public:
  NumberColumn(Workspace& workspace, const FeatureSpec& spec, NumberRules rules)
      : workspace_(workspace),
        spec_(spec),
        rules_(rules),
        scaling_(spec),
        widths_(spec.columns.size()),
        measuring_(rules.padded || !rules.validate),
        fitting_(scaling_.needs_fitting()),
        column_{{spec.name, ColumnRole::kFeature, spec.dtype}, Spool(workspace)} {}

  std::vector<std::string> columns() const override { return spec_.columns; }
  bool needs_survey() const override { return measuring_ || fitting_; }

  void survey(std::span<const Cells> cells) override {
    if (!measuring_) return scaling_.fit(read_numbers(cells));
    for (size_t i = 0; i < cells.size(); ++i) {
      const int64_t known = rules_.padded ? 0 : widths_[i];
      widths_[i] = std::max(widths_[i], cells[i].numbers(spec_.separator, known).width);
    }
  }

  void end_survey() override {
    if (measuring_ && rules_.padded && widths_.size() == 1 &&
        spec_.transform != Transform::kBucket) {
      widths_[0] = std::max(widths_[0], spec_.feature_dim.value_or(0));
    }
    (measuring_ ? measuring_ : fitting_) = false;
  }

  void add(std::span<const Cells> cells) override {
    if (add_floats(cells)) return;
    Numbers numbers = read_numbers(cells);
    if (!std::exchange(settled_, true)) settle(numbers.width, cells.front());
    scaling_.apply(numbers);
    if (spec_.transform == Transform::kBucket) {
      add_buckets(numbers.values);
    } else if (spec_.transform == Transform::kRankGauss) {
      column_.bytes.append_all(numbers.values);
    } else {
      store(numbers, cells.front());
    }
  }

  ColumnData finish() override {
    if (spec_.transform == Transform::kRankGauss) {
      column_.bytes = rank_gauss(workspace_, spec_, column_.bytes, column_.info.width);
    }
    if (!settled_) column_.info.width = spec_.feature_dim.value_or(1);
    return std::move(column_);
  }

 private:
  /// Stores a batch of untransformed 32-bit floats without converting it, since that is the
  /// commonest kind of large feature. Returns false if the batch needs the general path.
  bool add_floats(std::span<const Cells> cells) {
    if (!settled_ || cells.size() > 1 || spec_.transform != Transform::kNone ||
        spec_.dtype != DType::kFloat32 || column_.info.width != widths_[0]) {
      return false;
    }
    const std::span<const float> values = cells.front().floats(widths_[0]);
    if (values.empty() || !all_finite(values)) return false;
    column_.bytes.append_all(values);
    return true;
  }

  Numbers read_column(const Cells& cells, int64_t& width) {
    Numbers numbers = cells.numbers(spec_.separator, width);
    if (numbers.width == 0) numbers = cells.numbers(spec_.separator, 1);
    width = numbers.width;
    if (width > kWidestFeature) {
      cells.reject_row(
          0, fmt::format("it holds {} numbers, and the limit is {}", width, kWidestFeature));
    }
    if (numbers.padded_row && !std::exchange(padding_noted_, true)) {
      log_warning("{}: this list and any others with fewer than {} numbers are padded with zeros",
                  cells.place(*numbers.padded_row), width);
    }
    const auto bad =
        std::ranges::find_if(numbers.values, [](double x) { return !std::isfinite(x); });
    if (rules_.validate && bad != numbers.values.end()) {
      cells.reject_row((bad - numbers.values.begin()) / width,
                       fmt::format("the value is {}. Fill it in, or pass --no-feature-validate.",
                                   std::isnan(*bad) ? "empty or NaN" : "infinite"));
    }
    return numbers;
  }

  Numbers read_numbers(std::span<const Cells> cells) {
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

  void settle(int64_t width, const Cells& cells) {
    // Unlike `Json`, nlohmann::json sorts its keys, so equal transforms give equal text.
    nlohmann::json fitted = scaling_.settle(width);
    column_.info.width = width;
    if (spec_.transform == Transform::kBucket) {
      if (width > 1) cells.reject_row(0, "bucket_numerical takes one number, not a vector");
      column_.info.width = spec_.bucket_cnt;
      fitted = {{"range", spec_.range},
                {"bucket_cnt", spec_.bucket_cnt},
                {"slide_window_size", spec_.slide_window_size}};
    } else if (spec_.transform == Transform::kRankGauss) {
      fitted = {{"epsilon", spec_.epsilon}, {"uniquify", spec_.uniquify}};
    }
    if (column_.info.width != spec_.feature_dim.value_or(column_.info.width)) {
      cells.reject_row(0, fmt::format("it gives {} numbers, and feature_dim says {}",
                                      column_.info.width, spec_.feature_dim.value_or(0)));
    }
    if (spec_.transform == Transform::kNone) return;
    fitted["name"] = name_of(spec_.transform);
    if (spec_.separator) fitted["separator"] = *spec_.separator;
    column_.info.transform = fitted.dump();
  }

  void add_buckets(std::span<const double> values) {
    const auto [low, high] = spec_.range;
    const int64_t last = spec_.bucket_cnt - 1;
    const double size = (high - low) / double(spec_.bucket_cnt),
                 reach = spec_.slide_window_size / 2;
    std::vector<double> row(spec_.bucket_cnt);
    Buffer<std::byte> stored;
    for (const double x : values) {
      std::ranges::fill(row, 0);
      const double from = std::max(x - reach, low) - low, to = std::min(x + reach, high) - low;
      if (from <= to) {
        const int64_t end = std::min(last, floor_quotient(to, size));
        for (int64_t i = floor_quotient(from, size); i <= end; ++i) row[i] = 1;
      }
      if (x <= low || x >= high) row[x <= low ? 0 : last] = 1;
      stored.resize(stored.size() + column_.row_bytes());
      from_doubles(row, spec_.dtype, &stored[stored.size() - column_.row_bytes()]);
      if (stored.size() < kSpoolBufferBytes) continue;
      column_.bytes.append(stored);
      stored.clear();
    }
    column_.bytes.append(stored);
  }

  void store(const Numbers& numbers, const Cells& cells) {
    const auto bad =
        std::ranges::find_if(numbers.values, [&](double x) { return !fits(x, spec_.dtype); });
    if (bad != numbers.values.end()) {
      cells.reject_row((bad - numbers.values.begin()) / numbers.width,
                       fmt::format("{} does not fit in {}. Choose a wider out_dtype.", *bad,
                                   name_of(spec_.dtype)));
    }
    Buffer<std::byte> stored(numbers.values.size() * size_of(spec_.dtype));
    from_doubles(numbers.values, spec_.dtype, stored.data());
    column_.bytes.append(stored);
  }

  Workspace& workspace_;
  const FeatureSpec& spec_;
  NumberRules rules_;
  Scaling scaling_;
  /// The width of each input column, which is zero until a value has been seen.
  std::vector<int64_t> widths_;
  /// Whether a pass to find the widths is still due. One is needed if the first rows may be empty
  /// or shorter than later ones.
  bool measuring_;
  bool fitting_;
  bool settled_ = false, padding_noted_ = false;
  ColumnData column_;
};

}  // namespace

std::unique_ptr<ColumnBuilder> number_column(Workspace& workspace, const FeatureSpec& spec,
                                             NumberRules rules) {
  return std::make_unique<NumberColumn>(workspace, spec, rules);
}

}  // namespace squall
