// The to_categorical transform, which gives each category a column that is 1 in the rows that name
// it. Unless a mapping is given, a first pass collects the categories and numbers them in sorted
// order, so the columns do not depend on the order of the rows. A value that a given mapping lacks
// sets no column.
#include "base/log.h"
#include "base/text.h"
#include "construct/read/column_builder.h"

namespace squall {
namespace {

constexpr size_t kMostCategories = 1 << 16;

class CategoryColumn final : public ColumnBuilder {
 public:
  CategoryColumn(Workspace& workspace, const FeatureSpec& spec)
      : spec_(spec),
        places_(spec.mapping.begin(), spec.mapping.end()),
        fitting_(spec.mapping.empty()),
        rows_(workspace) {
    for (const auto& [name, place] : places_) width_ = std::max(width_, place + 1);
  }

  std::vector<std::string> columns() const override { return spec_.columns; }
  bool needs_survey() const override { return fitting_; }

  void survey(std::span<const Cells> cells) override {
    for_names(
        cells.front(),
        [&](int64_t row, std::string_view name) {
          if (!places_.contains(name)) places_.emplace(name, 0);
          if (places_.size() <= kMostCategories) return;
          cells.front().reject_row(
              row,
              fmt::format("to_categorical has met over {} values, and each takes a byte in every "
                          "row. Give a 'mapping' of those that matter.",
                          kMostCategories));
        },
        [] {});
  }

  void end_survey() override {
    std::vector<std::string> names;
    for (auto& [name, place] : places_) {
      place = std::ssize(names);
      names.push_back(name);
    }
    warn_of_twins(names, spec_.columns.front());
    width_ = std::max<int64_t>(1, std::ssize(names));
    fitting_ = false;
  }

  void add(std::span<const Cells> cells) override {
    const int64_t cell_bytes = size_of(spec_.dtype);
    std::vector<std::byte> stored(width_ * cell_bytes);
    const auto mark = [&](int64_t row, std::string_view name) {
      if (const auto place = place_of(name)) {
        from_doubles(std::array{1.0}, spec_.dtype, &stored[*place * cell_bytes]);
      } else if (unmapped_++ == 0) {
        first_unmapped_ = fmt::format("{}: {}", cells.front().place(row), quote(name));
      }
    };
    for_names(cells.front(), mark, [&] {
      rows_.append(stored);
      std::ranges::fill(stored, std::byte{0});
    });
  }

  ColumnData finish() override {
    if (unmapped_ > 0) {
      log_warning("{} is not in the mapping. Such values, {} in all, give zeros.", first_unmapped_,
                  unmapped_);
    }
    // Unlike `Json`, which keeps keys in the order of insertion and searches them one by one,
    // nlohmann::json keeps them in a sorted map, and so stays quick with many categories.
    nlohmann::json fitted = {{"name", name_of(spec_.transform)}, {"mapping", places_}};
    if (spec_.separator) fitted["separator"] = *spec_.separator;
    return {{.name = spec_.name,
             .dtype = spec_.dtype,
             .width = width_,
             .transform = fitted.dump(-1, ' ', false, Json::error_handler_t::replace)},
            rows_.finish()};
  }

 private:
  void for_names(const Cells& cells, const auto& take, const auto& end_row) const {
    const auto [offsets, names] = cells.id_lists(spec_.separator);
    for (int64_t row = 0; row < cells.size(); ++row) {
      for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
        if (const auto name = trim(names.texts[i]); !name.empty()) take(row, name);
      }
      end_row();
    }
  }

  /// Returns the column of a category. A mapping that Python wrote spells whole floats as 1.0 and
  /// booleans with a capital, so those spellings are tried too.
  std::optional<int64_t> place_of(std::string_view name) const {
    auto found = places_.find(name);
    if (found == places_.end() && parse_integer(name))
      found = places_.find(std::string(name) + ".0");
    if (found == places_.end() && (name == "true" || name == "false")) {
      found = places_.find(name == "true" ? "True" : "False");
    }
    return found == places_.end() ? std::nullopt : std::optional(found->second);
  }

  const FeatureSpec& spec_;
  std::map<std::string, int64_t, std::less<>> places_;
  bool fitting_;
  int64_t width_ = 1, unmapped_ = 0;
  std::string first_unmapped_;
  SpoolWriter rows_;
};

}  // namespace

void warn_of_twins(std::span<const std::string> names, const std::string& column) {
  std::map<std::string, std::string> by_lower_case;
  for (const std::string& name : names) {
    const auto [first, is_new] = by_lower_case.emplace(lower_case(name), name);
    if (is_new) continue;
    log_warning("column {} holds both {} and {}, which count as different", quote(column),
                quote(first->second), quote(name));
    return;
  }
}

std::unique_ptr<ColumnBuilder> category_column(Workspace& workspace, const FeatureSpec& spec) {
  return std::make_unique<CategoryColumn>(workspace, spec);
}

}  // namespace squall
