// Reads the features, labels and masks of a table. Each stored column has a builder, which may ask
// to survey the table before it converts it. All the builders that want a survey share one pass,
// and all share the last pass, so the number of passes does not grow with the number of columns.
#include "construct/read/read_columns.h"

#include <cmath>
#include <deque>
#include <map>

#include "base/text.h"
#include "construct/read/negatives_column.h"
#include "construct/texts/text_columns.h"
#include "construct/texts/text_features.h"

namespace squall {
namespace {

using Builders = std::vector<std::unique_ptr<ColumnBuilder>>;

bool is_text(const TableSpec& table) {
  const TableFormat format = table.files.front().format;
  return format == TableFormat::kCsv || format == TableFormat::kJson;
}

/// Several sets of splits may name one label column, which is stored only once. Classes are
/// preferred, because a regression can use those too.
const LabelSpec* stored_label(const TableSpec& table, const std::string& column) {
  const LabelSpec* chosen = nullptr;
  for (const LabelSpec& spec : table.labels) {
    if (column.empty() || spec.column != column) continue;
    if (chosen == nullptr || spec.role < chosen->role) chosen = &spec;
  }
  return chosen;
}

/// The builders of the features come first, in the order of their specs.
Builders make_builders(Workspace& workspace, const TableSpec& table, const ReadOptions& options,
                       const IdMap* dests) {
  const NotFinite not_finite =
      options.no_feature_validate ? NotFinite::kStored : NotFinite::kRejected;
  Builders builders;
  for (const FeatureSpec& spec : table.features) {
    const auto make = [&] {
      if (spec.has_categories()) return category_column(workspace, spec);
      if (spec.needs_language_model()) return options.texts->builder(workspace, table, spec);
      if (spec.transform == Transform::kTextHash) return hashed_column(workspace, spec);
      if (spec.transform == Transform::kHardNegatives)
        return negatives_column(workspace, spec, *dests, options.skip_nonexist_edges);
      return number_column(workspace, spec, not_finite);
    };
    builders.push_back(make());
  }
  for (const LabelSpec& spec : table.labels) {
    if (stored_label(table, spec.column) == &spec)
      builders.push_back(label_column(workspace, spec));
  }
  return builders;
}

/// Reads the table until no builder needs another survey, and returns the number of passes.
int survey(Workspace& workspace, const TableSpec& table, const Builders& builders) {
  for (int pass = 0;; ++pass) {
    std::vector<ColumnBuilder*> waiting;
    std::vector<Stage> stages;
    for (const auto& builder : builders) {
      if (!builder->needs_survey()) continue;
      waiting.push_back(builder.get());
      stages.push_back({builder->columns(), [&](auto cells) { builder->survey(cells); }});
    }
    if (stages.empty()) return pass;
    scan(workspace, table.files, stages, is_text(table) && pass == 0 ? 1 : 0);
    for (ColumnBuilder* builder : waiting) builder->end_survey();
  }
}

void add_mask(const Cells& cells, SplitWriter& split) {
  const Numbers numbers = cells.numbers({}, 1);
  for (int64_t row = 0; row < cells.size(); ++row) {
    const double value = numbers.values[row];
    if (value != 0 && value != 1 && !std::isnan(value)) {
      cells.reject_row(row, fmt::format("a mask holds 0 or 1, not {}", value));
    }
    split.put(value == 1);
  }
}

bool is_label(const ColumnInfo& info) {
  return info.role == ColumnRole::kClassLabel || info.role == ColumnRole::kRegressionLabel;
}

/// A feature may share its name with a label. The label then comes first, so that it is what a
/// lookup by name alone finds.
void add_columns(const TableSpec& table, const Builders& builders, ItemTable& items) {
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < items.columns.size(); ++i) places.emplace(items.columns[i].info.name, i);
  for (size_t i = 0; i < builders.size(); ++i) {
    ColumnInfo& info = items.columns.emplace_back(builders[i]->finish()).info;
    if (i < table.features.size()) {
      const FeatureSpec& feature = table.features[i];
      info.made_from = feature.made_from;
      if (feature.columns.size() > 1) info.joins = feature.columns;
    }
    const auto namesake = places.find(info.name);
    if (namesake != places.end() && is_label(info)) {
      std::swap(items.columns[namesake->second], items.columns.back());
    }
    places.emplace(items.columns.back().info.name, items.columns.size() - 1);
  }
}

/// A test split may be unlabelled, as when a benchmark withholds its answers.
void require_labels(const TableSpec& table, const ColumnData& labels,
                    std::span<const SplitData> splits) {
  for (const SplitData& split : splits.first(2)) {
    SpoolReader rows(labels.bytes), members(split.members);
    int64_t count = 0, first = 0;
    for (int64_t item = 0; item < labels.rows(); ++item) {
      const auto row = rows.next(labels.row_bytes());
      if (members.take<bool>() && !has_label(labels.info, row) && count++ == 0) first = item;
    }
    if (count == 0) continue;
    reject(
        "{}: row {} is listed in {}, but its {} is empty ({} such in all). Only the test split "
        "may list rows without a label.",
        table.where, first + 1, quote(split.name), quote(labels.info.name), count);
  }
}

}  // namespace

double reading_work(const TableSpec& table) {
  double bytes = 0;
  for (const TableFile& file : table.files) bytes += double(std::filesystem::file_size(file.path));
  // A survey reads few columns, but a text file must be parsed whole to get them. So only a text
  // table counts twice.
  return is_text(table) && !(table.features.empty() && table.labels.empty()) ? 2 * bytes : bytes;
}

void read_columns(Workspace& workspace, const TableSpec& table, std::vector<Stage> stages,
                  const ReadOptions& options, const IdMap* dests, ItemTable& items) {
  const Builders builders = make_builders(workspace, table, options, dests);
  const bool surveyed = survey(workspace, table, builders) > 0;
  for (const auto& builder : builders) {
    stages.push_back({builder->columns(), [&](auto cells) { builder->add(cells); }});
  }
  std::deque<SplitWriter> masks;
  for (const std::string& name : table.masks) {
    SplitWriter& mask = masks.emplace_back(workspace, name);
    stages.push_back({{name}, [&](auto cells) { add_mask(cells[0], mask); }});
  }
  const bool survey_counted = is_text(table) && !(table.features.empty() && table.labels.empty());
  scan(workspace, table.files, stages, survey_counted && !surveyed ? 2 : 1);

  for (SplitWriter& mask : masks) items.splits.push_back(mask.finish());
  add_columns(table, builders, items);
}

void check_row_counts(const TableSpec& table, const ItemTable& items, int64_t count) {
  const auto check = [&](const std::string& name, int64_t rows) {
    if (rows == count) return;
    reject("{}: {} has {} rows, and {} has {}. Tables of one type must line up row by row.",
           table.where, quote(name), rows, quote(items.name), count);
  };
  for (const ColumnData& column : items.columns) check(column.info.name, column.rows());
  for (const SplitData& split : items.splits) check(split.name, split.members.size_bytes());
}

void add_splits(Workspace& workspace, std::span<const TableSpec* const> tables, int64_t count,
                int64_t seed, const ListedSplits& listed, ItemTable& items,
                const EdgeTable* edges) {
  // The labels whose classes cannot be told from one set of splits.
  std::vector<ColumnData*> shared;
  for (const TableSpec* table : tables) {
    for (const LabelSpec& spec : table->labels) {
      ColumnData* labels = spec.column.empty() ? nullptr : items.column(spec.column);
      if (labels != nullptr && spec.role != labels->info.role &&
          !labels->info.class_names.empty()) {
        reject("{}: {} holds names, so it cannot be a regression label", table->where,
               quote(spec.column));
      }
      const bool makes_splits = spec.custom || spec.shares != SplitShares{};
      if (labels != nullptr && (!makes_splits || std::ranges::count(table->labels, spec.column,
                                                                    &LabelSpec::column) > 1)) {
        shared.push_back(labels);
      }
      if (!makes_splits) continue;
      const Key key = split_key(seed, items, spec.split_names);
      std::vector<SplitData> splits =
          spec.custom ? listed(spec.split_names, *spec.custom)
          : edges != nullptr
              ? random_edge_splits(workspace, spec.split_names, spec.shares, *edges, labels, key)
              : random_splits(workspace, spec.split_names, spec.shares, count, labels, key);
      if (labels != nullptr && survey_labels(*labels, splits)) {
        require_labels(*table, *labels, splits);
      }
      for (SplitData& split : splits) items.splits.push_back(std::move(split));
    }
  }
  for (ColumnData* labels : shared) survey_labels(*labels, items);
}

}  // namespace squall
