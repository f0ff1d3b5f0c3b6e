// Reads class and regression labels. Classes may be numbers or names. Unless the names are listed,
// a first pass finds out which they are, rejects a mixture, and numbers any names in sorted order.
// An empty cell becomes `kNoClass` for a class, and NaN for a regression label.
#include <cmath>
#include <limits>

#include "base/log.h"
#include "base/text.h"
#include "construct/read/column_builder.h"

namespace squall {
namespace {

constexpr size_t kMostClasses = 1 << 20;

class LabelColumn final : public ColumnBuilder {
 public:
  LabelColumn(Workspace& workspace, const LabelSpec& spec)
      : spec_(spec),
        info_{spec.column, spec.role, has_classes() ? DType::kInt32 : DType::kFloat32, 0},
        surveying_(has_classes() && spec.classes.empty() && !spec.separator),
        rows_(workspace) {
    name_classes(spec.classes);
  }

  std::vector<std::string> columns() const override { return {spec_.column}; }
  bool needs_survey() const override { return surveying_; }

  /// Finds out whether the classes are numbers or names.
  void survey(std::span<const Cells> batch) override {
    const Cells& cells = batch.front();
    if (!cells.holds_text()) return;
    const Texts texts = cells.texts();
    for (int64_t row = 0; row < texts.size(); ++row) {
      const std::string_view text = trim(texts[row]);
      if (text.empty() || classes_.contains(text)) continue;
      const auto number = cells.read_number(text);
      const auto described = [&] { return cells.place(row) + ": " + quote(text); };
      if (number && !std::isnan(*number)) {
        if (first_number_.empty()) first_number_ = described();
      } else if (number && lower_case(text) != "none") {
        if (first_missing_.empty()) first_missing_ = described();
      } else {
        if (!number && first_name_.empty()) first_name_ = described();
        classes_.emplace(text, 0);
        if (classes_.size() <= kMostClasses) continue;
        cells.reject_row(row, fmt::format("there are over {} classes", kMostClasses));
      }
    }
  }

  void end_survey() override {
    surveying_ = false;
    if (first_name_.empty()) return classes_.clear();
    if (!first_number_.empty()) {
      reject(
          "{} is text, and {} is a number. If all are names of classes, list them under 'classes'.",
          first_name_, first_number_);
    }
    if (!first_missing_.empty()) {
      log_warning("{} is read as no label. If it is a class, list the names under 'classes'.",
                  first_missing_);
    }
    std::vector<std::string> names;
    for (const auto& [name, index] : classes_) names.push_back(name);
    warn_of_twins(names, spec_.column);
    name_classes(names);
  }

  void add(std::span<const Cells> batch) override {
    const Cells& cells = batch.front();
    Numbers numbers =
        classes_.empty() ? cells.numbers(spec_.separator, info_.width) : look_up(cells);
    if (numbers.width == 0) {
      waiting_rows_ += cells.size();
      return;
    }
    set_width(numbers.width);
    for (int64_t i = 0; i < std::ssize(numbers.values); ++i) {
      double& label = numbers.values[i];
      if (std::isnan(label)) {
        label = missing();
      } else if (!has_classes() && std::abs(label) > std::numeric_limits<float>::max()) {
        cells.reject_row(i / numbers.width, fmt::format("the label {} is too large", label));
      } else if (has_classes() && (label != std::floor(label) || std::abs(label) > INT32_MAX)) {
        cells.reject_row(
            i / numbers.width,
            fmt::format("{} is not a class. Classes are whole numbers from 0, or text.", label));
      }
    }
    store(numbers.values);
  }

  ColumnData finish() override {
    set_width(std::max<int64_t>(1, info_.width));
    return {info_, rows_.finish()};
  }

 private:
  bool has_classes() const { return spec_.role == ColumnRole::kClassLabel; }
  double missing() const { return has_classes() ? kNoClass : std::nan(""); }

  void name_classes(const std::vector<std::string>& names) {
    info_.class_names = names;
    for (int64_t index = 0; index < std::ssize(names); ++index) classes_[names[index]] = index;
  }

  Numbers look_up(const Cells& cells) const {
    const Texts texts = cells.texts();
    Numbers numbers{1, Buffer<double>(texts.size(), std::nan(""))};
    for (int64_t row = 0; row < texts.size(); ++row) {
      const std::string_view text = trim(texts[row]);
      if (const auto found = classes_.find(text); found != classes_.end()) {
        numbers.values[row] = static_cast<double>(found->second);
      } else if (!means_empty(text)) {
        cells.reject_row(row, fmt::format("{} is not among the classes. {}", quote(text),
                                          offer_names(text, info_.class_names)));
      }
    }
    return numbers;
  }

  void set_width(int64_t width) {
    info_.width = width;
    const std::vector empty_row(width, missing());
    for (; waiting_rows_ > 0; --waiting_rows_) store(empty_row);
  }

  void store(std::span<const double> values) {
    Buffer<std::byte> stored(values.size() * size_of(info_.dtype));
    from_doubles(values, info_.dtype, stored.data());
    rows_.append(stored);
  }

  const LabelSpec& spec_;
  /// The width in `info_` is zero until a label has been seen. Empty rows before that cannot be
  /// written yet, so they are counted in `waiting_rows_`.
  ColumnInfo info_;
  int64_t waiting_rows_ = 0;
  bool surveying_;
  std::map<std::string, int64_t, std::less<>> classes_;
  /// The place and the text of the first cell of each kind.
  std::string first_name_, first_number_, first_missing_;
  SpoolWriter rows_;
};

}  // namespace

std::unique_ptr<ColumnBuilder> label_column(Workspace& workspace, const LabelSpec& spec) {
  return std::make_unique<LabelColumn>(workspace, spec);
}

}  // namespace squall
