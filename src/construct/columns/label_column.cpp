// Reads class and regression labels. For classes, a first pass finds out how the cells give them.
// A missing label becomes `kNoClass` for a class, and NaN for a regression label. In a row of
// several labels each may be missing by itself.
#include <cmath>
#include <limits>

#include "base/text.h"
#include "construct/columns/class_survey.h"
#include "construct/columns/column_builder.h"
#include "formats/tables/printed_list.h"

namespace squall {
namespace {

constexpr int64_t kMostListedClasses = 1 << 16;

using Form = ClassCoding::Form;

class LabelColumn final : public ColumnBuilder {
 public:
  LabelColumn(Workspace& workspace, const LabelSpec& spec)
      : spec_(spec),
        missing_(spec.missing_values),
        info_{spec.column, spec.role, has_classes() ? DType::kInt32 : DType::kFloat32, 0},
        survey_(has_classes() ? std::make_unique<ClassSurvey>(spec, missing_) : nullptr),
        rows_(workspace) {
    info_.made_from = spec.made_from;
  }

  std::vector<std::string> columns() const override { return {spec_.column}; }
  bool needs_survey() const override { return survey_ != nullptr; }
  void survey(std::span<const Cells> batch) override { survey_->add(batch.front()); }

  void end_survey() override {
    ClassCoding coding = std::exchange(survey_, nullptr)->finish();
    form_ = coding.form;
    classes_ = Vocabulary(coding.names);
    info_.width = form_ == Form::kName ? 1 : std::ssize(coding.names);
    info_.class_names = std::move(coding.names);
    if (form_ == Form::kList && info_.width == 1) {
      reject("the label {} lists only one class. Name them all under 'classes'.",
             quote(spec_.column));
    }
    if (info_.width <= kMostListedClasses) return;
    reject("the label {} lists {} different classes, and the limit is {}", quote(spec_.column),
           info_.width, kMostListedClasses);
  }

  void add(std::span<const Cells> batch) override {
    const Cells& cells = batch.front();
    if (form_ == Form::kName) return add_names(cells);
    if (form_ == Form::kList) return add_lists(cells);
    Numbers numbers = missing_.numbers(cells, spec_.separator, info_.width);
    if (numbers.width == 0) {
      waiting_rows_ += cells.size();
      return;
    }
    cells.require_same_kind(numbers, kind_);
    if (numbers.padded_row) {
      cells.reject_row(*numbers.padded_row,
                       fmt::format("it holds fewer than the {} labels of other rows. If the cells "
                                   "list their classes, name those under 'classes'.",
                                   numbers.width));
    }
    set_width(numbers.width);
    for (int64_t i = 0; i < std::ssize(numbers.values); ++i) {
      double& label = numbers.values[i];
      std::isnan(label) ? void(label = missing()) : check(label, cells, i / numbers.width);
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

  void check(double label, const Cells& cells, int64_t row) const {
    if (!has_classes()) {
      if (std::abs(label) <= std::numeric_limits<float>::max()) return;
      cells.reject_row(row, fmt::format("the label {} is too large", label));
    }
    if (label == std::floor(label) && label >= kNoClass && label < kMostClasses) return;
    cells.reject_row(row, fmt::format("{} is not a class. Classes are whole numbers from 0 to {}, "
                                      "or text. List other values under 'classes', or make this a "
                                      "regression label.",
                                      label, kMostClasses - 1));
  }

  /// Returns nothing for a missing label.
  std::optional<int64_t> look_up(const Cells& cells, int64_t row, std::string_view name) const {
    if (name.empty() || missing_.declares(name)) return std::nullopt;
    const auto found = classes_.find(name);
    if (found || missing_.may_be(name, cells)) return found;
    const char* problem =
        spec_.has_trained_classes
            ? "is not among the classes that the model was trained on. List it under "
              "'missing_values' to leave its rows unlabelled or, to train a new decoder, after the "
              "model's own under 'classes'"
            : "is not among the classes, or the missing_values";
    cells.reject_row(
        row, fmt::format("{} {}. {}", quote(name), problem, offer_names(name, info_.class_names)));
  }

  void add_names(const Cells& cells) {
    const Texts names = cells.texts();
    for (int64_t row = 0; row < names.size(); ++row) {
      rows_.put(static_cast<int32_t>(look_up(cells, row, trim(names[row])).value_or(kNoClass)));
    }
  }

  void add_lists(const Cells& cells) {
    const auto [offsets, names] = cells.id_lists(spec_.separator);
    const Texts texts = cells.holds_text() ? cells.texts() : Texts();
    std::vector<int32_t> flags(info_.width);
    for (int64_t row = 0; row < cells.size(); ++row) {
      std::ranges::fill(flags, 0);
      // An empty list says that the row has none of the classes. Empty text says nothing.
      const bool is_list = cells.holds_text() ? inside_brackets(trim(texts[row])).has_value()
                                              : cells.holds_lists() && !cells.is_null(row);
      bool is_known = is_list && offsets[row] == offsets[row + 1];
      for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
        const auto found = look_up(cells, row, trim(names.texts[i]));
        if (found) flags[*found] = 1;
        is_known |= found.has_value();
      }
      if (!is_known) std::ranges::fill(flags, kNoClass);
      rows_.append(std::as_bytes(std::span(flags)));
    }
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
  MissingValues missing_;
  /// The width in `info_` may be zero until a label has been seen. Empty rows before that cannot be
  /// written yet, so they are counted in `waiting_rows_`.
  ColumnInfo info_;
  int64_t waiting_rows_ = 0;
  NumberKind kind_ = NumberKind::kNothing;
  std::unique_ptr<ClassSurvey> survey_;
  Form form_ = Form::kNumbers;
  Vocabulary classes_{NameNumbers()};
  SpoolWriter rows_;
};

}  // namespace

std::unique_ptr<ColumnBuilder> label_column(Workspace& workspace, const LabelSpec& spec) {
  return std::make_unique<LabelColumn>(workspace, spec);
}

}  // namespace squall
