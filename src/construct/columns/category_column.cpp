// The to_categorical transform, which gives each category a column that is 1 in the rows that name
// it. Unless a mapping is given, a first pass collects the categories and numbers them in sorted
// order, so the columns do not depend on the order of the rows. A value that a given mapping lacks
// sets no column, so that a model can be used on data with categories that it never saw.
//
// category_embedding finds its categories in the same way, and stores their numbers as a list.
#include "base/log.h"
#include "base/text.h"
#include "construct/columns/column_builder.h"
#include "construct/columns/missing_values.h"
#include "construct/columns/spelling.h"
#include "construct/columns/vocabulary.h"

namespace squall {
namespace {

constexpr size_t kMostCategories = 1 << 16, kMostListedCategories = 1 << 19;
/// If this many values all miss the mapping, it is for another column, and they are not just new.
constexpr int64_t kTooManyMisses = 100;

class CategoryColumn final : public ColumnBuilder {
 public:
  CategoryColumn(Workspace& workspace, const FeatureSpec& spec)
      : spec_(spec),
        missing_(spec.missing_values),
        categories_(NameNumbers(spec.mapping.begin(), spec.mapping.end())),
        surveying_(spec.mapping.empty() || spec.impute == Impute::kMostFrequent),
        fill_(spec.fill_category),
        rows_(workspace),
        lists_(workspace) {
    if (!surveying_) settle();
  }

  std::vector<std::string> columns() const override { return spec_.columns; }
  bool needs_survey() const override { return surveying_; }

  void survey(std::span<const Cells> batch) override {
    const Cells& cells = batch.front();
    const auto take = [&](int64_t row, std::string_view name) {
      if (const auto found = seen_.find(name); found != seen_.end()) return void(++found->second);
      if (missing_.must_be(name, cells) || !(spec_.mapping.empty() || categories_.find(name))) {
        return;
      }
      if (spec_.mapping.empty()) reject_if_list(cells, row, name);
      seen_.emplace(name, 1);
      if (missing_.may_be(name, cells)) {
        doubtful_.emplace_back(name);
      } else {
        (parse_real(name) ? has_numbers_ : has_words_) = true;
      }
      const size_t most = makes_lists() ? kMostListedCategories : kMostCategories;
      if (seen_.size() <= most) return;
      cells.reject_row(
          row,
          fmt::format("{} has met over {} values. Give a 'mapping' of those that matter, or {}.",
                      name_of(spec_.transform), most,
                      makes_lists() ? "make them a node type" : "use category_embedding"));
    };
    for_names(cells, take, [] {});
  }

  void end_survey() override {
    surveying_ = false;
    if (spec_.mapping.empty()) {
      // Among numbers, NA is no category. Among words it may be one, and a column for it loses
      // nothing.
      if (has_numbers_ && !has_words_) {
        for (const std::string& name : doubtful_) seen_.erase(name);
      }
      if (fill_) seen_.emplace(*fill_, 0);
      categories_ = Vocabulary(distinct_names(seen_));
    }
    if (spec_.impute == Impute::kMostFrequent) fill_ = most_frequent();
    seen_.clear();
    settle();
  }

  void add(std::span<const Cells> batch) override {
    const Cells& cells = batch.front();
    const int64_t cell_bytes = size_of(spec_.dtype);
    std::vector<std::byte> stored(makes_lists() ? 0 : width_ * cell_bytes);
    std::set<int32_t> listed;
    bool has_value = false;
    const auto mark = [&](int64_t place) {
      if (makes_lists()) return void(listed.insert(static_cast<int32_t>(place)));
      from_doubles(std::array{1.0}, spec_.dtype, &stored[place * cell_bytes]);
    };
    const auto take = [&](int64_t row, std::string_view name) {
      if (missing_.declares(name)) return;
      const auto place = categories_.find(name);
      if (!place && missing_.may_be(name, cells)) return;
      has_value = true;
      has_match_ |= place.has_value();
      place ? mark(*place) : note_miss(cells, row, name);
    };
    for_names(cells, take, [&] {
      if (!std::exchange(has_value, false) && fill_place_) mark(*fill_place_);
      if (makes_lists()) {
        lists_.append(std::vector(listed.begin(), listed.end()));
        return listed.clear();
      }
      rows_.append(stored);
      std::ranges::fill(stored, std::byte{0});
    });
  }

  ColumnData finish() override {
    if (!has_match_ && misses_differ_ && misses_ >= kTooManyMisses) {
      reject("{}: {} is not in the feature's mapping, and nor is any of the column's {} values. {}",
             first_miss_place_, quote(first_miss_), misses_, offer_names(first_miss_, names()));
    }
    if (misses_ > 0) {
      log_warning("{}: {} is not in the mapping. Such values, {} in all, give zeros.",
                  first_miss_place_, quote(first_miss_), misses_);
    }
    // Unlike `Json`, which keeps keys in the order of insertion and searches them one by one,
    // nlohmann::json keeps them in a sorted map, and so stays quick with many categories.
    nlohmann::json fitted = {{"name", name_of(spec_.transform)}, {"mapping", categories_.places()}};
    if (spec_.separator) fitted["separator"] = *spec_.separator;
    if (fill_) fitted["impute"] = nlohmann::json::array({*fill_});
    const std::string transform = fitted.dump(-1, ' ', false, Json::error_handler_t::replace);
    if (makes_lists()) {
      return lists_.finish({.name = spec_.name,
                            .role = ColumnRole::kCategories,
                            .transform = transform,
                            .lists = {.bound = width_}});
    }
    return {{.name = spec_.name, .dtype = spec_.dtype, .width = width_, .transform = transform},
            rows_.finish()};
  }

 private:
  bool makes_lists() const { return spec_.transform == Transform::kCategoryLists; }
  void for_names(const Cells& cells, const auto& take, const auto& end_row) const {
    const auto [offsets, names] = cells.id_lists(spec_.separator);
    for (int64_t row = 0; row < cells.size(); ++row) {
      for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
        if (const auto name = trim(names.texts[i]); !name.empty()) take(row, name);
      }
      end_row();
    }
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& [name, place] : categories_.places()) all.push_back(name);
    return all;
  }

  std::string most_frequent() const {
    std::map<int64_t, int64_t> counts;
    for (const auto& [name, count] : seen_) counts[categories_.find(name).value_or(0)] += count;
    std::pair<std::string, int64_t> best;
    for (const auto& [name, place] : categories_.places()) {
      if (counts[place] > best.second) best = {name, counts[place]};
    }
    if (best.second == 0) {
      reject("feature {} has no value from which to impute. Give impute a category.",
             quote(spec_.name));
    }
    return best.first;
  }

  void settle() {
    for (const auto& [name, place] : categories_.places()) width_ = std::max(width_, place + 1);
    if (makes_lists() && std::cmp_greater(width_, kMostListedCategories))
      reject("feature {} has over {} categories", quote(spec_.name), kMostListedCategories);
    if (width_ != spec_.feature_dim.value_or(width_)) {
      reject("feature {} has {} categories, and its feature_dim says {}", quote(spec_.name), width_,
             spec_.feature_dim.value_or(0));
    }
    if (!fill_) return;
    fill_place_ = categories_.find(*fill_);
    if (fill_place_) return;
    reject("feature {}: impute names {}, which is not in the mapping. {}", quote(spec_.name),
           quote(*fill_), offer_names(*fill_, names()));
  }

  void note_miss(const Cells& cells, int64_t row, std::string_view name) {
    if (misses_++ == 0) {
      first_miss_ = name;
      first_miss_place_ = cells.place(row);
    }
    misses_differ_ |= name != first_miss_;
  }

  const FeatureSpec& spec_;
  MissingValues missing_;
  Vocabulary categories_;
  bool surveying_;
  /// The category of the rows that have none.
  std::optional<std::string> fill_;
  std::optional<int64_t> fill_place_;
  int64_t width_ = 1;

  /// What the survey has met: how often each name came, and those that may mark a missing value.
  NameNumbers seen_;
  std::vector<std::string> doubtful_;
  bool has_numbers_ = false, has_words_ = false;

  /// The values that the mapping lacks.
  int64_t misses_ = 0;
  std::string first_miss_, first_miss_place_;
  bool misses_differ_ = false, has_match_ = false;

  SpoolWriter rows_;
  ListWriter lists_;
};

}  // namespace

std::unique_ptr<ColumnBuilder> category_column(Workspace& workspace, const FeatureSpec& spec) {
  return std::make_unique<CategoryColumn>(workspace, spec);
}

}  // namespace squall
