// Reads a feature whose cells are numbers, fills its gaps, and applies its transform. The table may
// be read up to four times: to find the width of a row, to fit what fills the gaps, to fit a
// scaling, and to convert and store the values. Each of the first three passes is made only if it
// is needed.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "construct/columns/column_builder.h"
#include "construct/columns/imputer.h"
#include "construct/columns/missing_values.h"
#include "construct/columns/scaling.h"
#include "construct/columns/spelling.h"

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
  NumberColumn(Workspace& workspace, const FeatureSpec& spec, NotFinite not_finite)
      : spec_(spec),
        not_finite_(not_finite),
        missing_(spec.missing_values),
        imputer_(workspace, spec),
        scaling_(workspace, spec),
        widths_(spec.columns.size()),
        kinds_(spec.columns.size()),
        measuring_(spec.impute != Impute::kNothing || not_finite == NotFinite::kStored),
        imputing_(imputer_.needs_fitting()),
        fitting_(scaling_.needs_fitting()),
        column_{{spec.name, ColumnRole::kFeature, spec.dtype}, Spool(workspace)} {}

  std::vector<std::string> columns() const override { return spec_.columns; }
  bool needs_survey() const override { return measuring_ || imputing_ || fitting_; }

  void survey(std::span<const Cells> cells) override {
    if (measuring_) return measure(cells);
    Numbers numbers = read_numbers(cells);
    if (imputing_) return imputer_.fit(numbers);
    imputer_.apply(numbers);
    scaling_.fit(numbers);
  }

  void end_survey() override {
    if (std::exchange(measuring_, false)) {
      // New data may hold only empty or short lists.
      if (widths_.size() == 1 && (pads_ || widths_[0] == 0) && !has_buckets()) {
        widths_[0] = std::max(widths_[0], spec_.feature_dim.value_or(0));
      }
    } else if (std::exchange(imputing_, false)) {
      imputer_.end_fit();
    } else {
      fitting_ = false;
    }
  }

  void add(std::span<const Cells> cells) override {
    if (add_floats(cells)) return;
    Numbers numbers = read_numbers(cells);
    if (!std::exchange(settled_, true)) settle(numbers.width, cells.front().place(0));
    imputer_.apply(numbers);
    scaling_.apply(numbers);
    has_buckets() ? add_buckets(numbers.values) : store(numbers, cells.front());
  }

  ColumnData finish() override {
    if (spec_.dtype == DType::kFloat32 && greatest_ - least_ >= 1 &&
        static_cast<float>(least_) == static_cast<float>(greatest_)) {
      reject(
          "feature {} runs from {} to {}, and float32 would make all that one value. Scale it with "
          "a transform such as max_min_norm, or give it the out_dtype float64.",
          quote(spec_.name), least_, greatest_);
    }
    if (settled_) return std::move(column_);
    // The table has no rows. A transform that is given in full is recorded all the same, so that
    // the model which was trained with it accepts this graph.
    const size_t listed = std::max({size_t{1}, spec_.curves.size(), spec_.sum.size(),
                                    spec_.min_val.size(), spec_.max_val.size()});
    column_.info.width = spec_.feature_dim.value_or(listed);
    if (!scaling_.needs_fitting()) {
      settle(has_buckets() ? 1 : column_.info.width, "feature " + quote(spec_.name));
    }
    return std::move(column_);
  }

 private:
  bool has_buckets() const { return spec_.transform == Transform::kBucket; }

  void measure(std::span<const Cells> cells) {
    pads_ = cells.front().origin().pads_lists && spec_.fill_values == std::vector{0.0};
    for (size_t i = 0; i < cells.size(); ++i) {
      const Numbers numbers = missing_.numbers(cells[i], spec_.separator, pads_ ? 0 : widths_[i]);
      widths_[i] = std::max(widths_[i], numbers.width);
    }
  }

  /// Stores a batch of untransformed 32-bit floats without converting it, since that is the
  /// commonest kind of large feature. Returns false if the batch needs the general path.
  bool add_floats(std::span<const Cells> cells) {
    if (!settled_ || cells.size() > 1 || spec_.transform != Transform::kNone ||
        spec_.dtype != DType::kFloat32 || column_.info.width != widths_[0] ||
        missing_.are_declared()) {
      return false;
    }
    const std::span<const float> values = cells.front().floats(widths_[0]);
    if (values.empty() || !all_finite(values)) return false;
    column_.bytes.append_all(values);
    return true;
  }

  Numbers read_column(const Cells& cells, int64_t& width) const {
    Numbers numbers = missing_.numbers(cells, spec_.separator, width);
    if (numbers.width == 0) numbers = missing_.numbers(cells, spec_.separator, 1);
    width = numbers.width;
    if (width > kWidestFeature) {
      cells.reject_row(
          0, fmt::format("it holds {} numbers, and the limit is {}", width, kWidestFeature));
    }
    if (numbers.padded_row && !pads_) {
      cells.reject_row(*numbers.padded_row,
                       fmt::format(R"(it holds fewer than the {} numbers of other rows. To pad )"
                                   R"(short lists with zeros, give the feature "impute": 0.)",
                                   width));
    }
    if (not_finite_ == NotFinite::kRejected) require_finite(numbers, cells);
    return numbers;
  }

  void require_finite(const Numbers& numbers, const Cells& cells) const {
    const bool imputes = spec_.impute != Impute::kNothing;
    const auto is_bad = [&](double x) { return imputes ? std::isinf(x) : !std::isfinite(x); };
    const auto bad = std::ranges::find_if(numbers.values, is_bad);
    if (bad == numbers.values.end()) return;
    int64_t rows = 0;
    for (auto row = numbers.values.begin(); row != numbers.values.end(); row += numbers.width) {
      rows += int{std::any_of(row, row + numbers.width, is_bad)};
    }
    cells.reject_row(
        (bad - numbers.values.begin()) / numbers.width,
        fmt::format(
            "the value is {} (no finite number in {}). Fill it in, or {}give the feature "
            "an 'impute': mean, median, most_frequent or a number.",
            std::isnan(*bad) ? "empty or NaN" : "infinite", count_in_batch(cells, rows),
            std::isnan(*bad) ? "" : fmt::format(R"(list "{}" under 'missing_values' and )", *bad)));
  }

  Numbers read_numbers(std::span<const Cells> cells) {
    std::vector<Numbers> parts;
    int64_t width = 0;
    for (size_t i = 0; i < cells.size(); ++i) {
      width += parts.emplace_back(read_column(cells[i], widths_[i])).width;
      cells[i].require_same_kind(parts.back(), kinds_[i]);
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

  void settle(int64_t width, const std::string& place) {
    // Unlike `Json`, nlohmann::json sorts its keys, so equal transforms give equal text.
    nlohmann::json fitted = scaling_.settle(width);
    column_.info.width = width;
    if (has_buckets()) {
      if (width > 1) reject("{}: bucket_numerical takes one number, not a vector", place);
      column_.info.width = spec_.bucket_cnt;
      fitted = {{"range", spec_.range},
                {"bucket_cnt", spec_.bucket_cnt},
                {"slide_window_size", spec_.slide_window_size}};
    }
    if (column_.info.width != spec_.feature_dim.value_or(column_.info.width)) {
      reject("{}: it gives {} numbers, and feature_dim says {}", place, column_.info.width,
             spec_.feature_dim.value_or(0));
    }
    const bool transforms = spec_.transform != Transform::kNone;
    if (!transforms && imputer_.values().empty()) return;
    fitted["name"] = name_of(spec_.transform);
    if (transforms && spec_.separator) fitted["separator"] = *spec_.separator;
    if (!imputer_.values().empty()) fitted["impute"] = imputer_.values();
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
    for (size_t row = 0; numbers.width == 1 && row < numbers.values.size(); ++row) {
      least_ = std::min(least_, numbers.values[row]);
      greatest_ = std::max(greatest_, numbers.values[row]);
    }
    if (not_finite_ == NotFinite::kStored) {
      column_.info.not_finite +=
          std::ranges::count_if(numbers.values, [](double x) { return !std::isfinite(x); });
    }
    Buffer<std::byte> stored(numbers.values.size() * size_of(spec_.dtype));
    from_doubles(numbers.values, spec_.dtype, stored.data());
    column_.bytes.append(stored);
  }

  const FeatureSpec& spec_;
  NotFinite not_finite_;
  MissingValues missing_;
  Imputer imputer_;
  Scaling scaling_;
  /// The width of each input column, which is zero until a value has been seen.
  std::vector<int64_t> widths_;
  std::vector<NumberKind> kinds_;
  /// The range of a feature of one number, as it is before it is rounded to be stored.
  double least_ = std::numeric_limits<double>::max(), greatest_ = -least_;
  /// Which passes are still due. One to find the widths is needed if the first rows may be empty
  /// or shorter than later ones.
  bool measuring_, imputing_, fitting_;
  /// Whether short lists are padded with zeros.
  bool pads_ = false;
  bool settled_ = false;
  ColumnData column_;
};

}  // namespace

std::unique_ptr<ColumnBuilder> number_column(Workspace& workspace, const FeatureSpec& spec,
                                             NotFinite not_finite) {
  return std::make_unique<NumberColumn>(workspace, spec, not_finite);
}

}  // namespace squall
