// Reads the features, labels and masks of a table. Each stored column has a builder, which may ask
// to survey the table before it converts it. All the builders that want a survey share one pass,
// and all share the last pass, so the number of passes does not grow with the number of columns.
#include "construct/read/read_columns.h"

#include <cmath>
#include <deque>

#include "base/text.h"
#include "construct/read/column_builder.h"

namespace squall {
namespace {

using Builders = std::vector<std::unique_ptr<ColumnBuilder>>;

bool is_text(const TableSpec& table) {
  const TableFormat format = table.files.front().format;
  return format == TableFormat::kCsv || format == TableFormat::kJson;
}

Builders make_builders(Workspace& workspace, const TableSpec& table, const ReadOptions& options,
                       const IdMap* dests) {
  Builders builders;
  for (const FeatureSpec& spec : table.features) {
    const NumberRules rules{!options.no_feature_validate,
                            table.files.front().format == TableFormat::kJson};
    builders.push_back(spec.transform == Transform::kCategorical ? category_column(workspace, spec)
                       : spec.transform == Transform::kHardNegatives
                           ? negatives_column(workspace, spec, *dests, options.skip_nonexist_edges)
                           : number_column(workspace, spec, rules));
  }
  for (const LabelSpec& spec : table.labels) {
    const auto same_column = [&](const LabelSpec& other) { return other.column == spec.column; };
    // Several sets of splits may name the same label column, which is stored only once.
    if (spec.column.empty() || &*std::ranges::find_if(table.labels, same_column) != &spec) continue;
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

void add_split(const TableSpec& table, SplitData split, ItemTable& items) {
  if (items.split(split.name) != nullptr) {
    reject("{}: {} already has a split {}. Give each set of labels its own mask_field_names.",
           table.where, quote(items.name), quote(split.name));
  }
  items.splits.push_back(std::move(split));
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

  for (SplitWriter& mask : masks) add_split(table, mask.finish(), items);
  for (const auto& builder : builders) {
    ColumnData column = builder->finish();
    if (items.column(column.info.name) != nullptr) {
      reject("{}: {} already has a feature or label {}. Give the feature another feature_name.",
             table.where, quote(items.name), quote(column.info.name));
    }
    items.columns.push_back(std::move(column));
  }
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

void add_splits(Workspace& workspace, const TableSpec& table, int64_t count, int64_t seed,
                const ListedSplits& listed, ItemTable& items) {
  for (const LabelSpec& spec : table.labels) {
    ColumnData* labels = spec.column.empty() ? nullptr : items.column(spec.column);
    if (!spec.custom && spec.shares == SplitShares{}) {
      if (labels != nullptr) survey_labels(*labels, items);
      continue;
    }
    std::vector<SplitData> splits =
        spec.custom ? listed(spec.split_names, *spec.custom)
                    : random_splits(workspace, spec.split_names, spec.shares, count, labels,
                                    split_key(seed, items, spec.split_names));
    if (const auto unlabelled = labels != nullptr ? survey_labels(*labels, splits) : std::nullopt) {
      reject("{}: row {} is listed in {}, but its {} is empty", table.where, unlabelled->first + 1,
             quote(unlabelled->second), quote(spec.column));
    }
    for (SplitData& split : splits) add_split(table, std::move(split), items);
  }
}

}  // namespace squall
